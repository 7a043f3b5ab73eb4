//! Functions of extreme shapes. The benchmark times them; here they must work, on a small stack.

use wasm_asyncify::{Optimize, Options};

use crate::support::{node, refusal, rewritten};

fn module(body: &str) -> Vec<u8> {
    let text = format!(
        r#"(import "env" "pause" (func $pause (param i32) (result i32))) (memory (export "memory") 1)
           (func (export "run") (result i32) (local $x i32) {body} local.get $x)"#
    );
    wat::parse_str(text).unwrap()
}

const STEP: &str = "local.get $x call $pause local.set $x\n";

fn check(body: &str, expected: i32) {
    check_with(body, expected, &Options::default());
}

fn check_with(body: &str, expected: i32, options: &Options) {
    let original = module(body);
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(256 << 10).build().unwrap();
    let rewritten = pool.install(|| rewritten(&original, options));
    let case = serde_json::json!({ "original": original, "rewritten": rewritten, "expected": expected });
    node::run("cases.mjs", &vec![case].into());
}

#[test]
fn ten_thousand_nested_constructs() {
    for open in ["block\n", "i32.const 1 if\n", "loop\n"] {
        check(&format!("{}{STEP}{}", open.repeat(10_000), "end\n".repeat(10_000)), 1);
    }
    check(&format!("{}{}", "block\n".repeat(10_000), format!("{STEP} end\n").repeat(10_000)), 10_000);
}

#[test]
fn a_hundred_thousand_sites() {
    check(&STEP.repeat(100_000), 100_000);
}

#[test]
fn sites_that_each_need_other_locals() {
    // Each step reads one of 200 locals for the last time, and starts a new value in another.
    let step = |index: usize| {
        let (read, written) = (1 + index * 7 % 200, 1 + index * 13 % 200);
        format!(
            "{STEP} local.get {read} local.get $x i32.gt_u if unreachable end local.get $x local.set {written}\n"
        )
    };
    for sites in [500, 2500] {
        let body = format!("(local {}) {}", "i32 ".repeat(200), (0..sites).map(step).collect::<String>());
        check(&body, sites as i32);
        check_with(&body, sites as i32, &Options { optimize: Optimize::Speed, ..Options::default() });
    }
}

#[test]
fn a_function_that_would_outgrow_engines_is_refused() {
    let message = refusal(module(&STEP.repeat(400_000)), &Options::default());
    assert!(message.contains("rewritten function 1") && message.contains("limit of 7654321"), "{message}");
}

//! Each module of wat/cases, run plainly and then rewritten and suspended at every pause.

use serde_json::{Value, json};
use wasm_asyncify::{Memory, Options};

use crate::support::{self, case, node, probe, rewritten};

struct Case {
    name: String,
    text: String,
    binary: Vec<u8>,
    expected: i32,
}

impl Case {
    fn drives_itself(&self) -> bool {
        self.text.contains("(import \"asyncify\"")
    }
}

fn cases() -> Vec<Case> {
    let read = |path: std::path::PathBuf| {
        let text = std::fs::read_to_string(&path).unwrap();
        let expected =
            text.lines().find_map(|line| line.strip_prefix(";; expect: ")).unwrap().parse().unwrap();
        Case { name: support::stem(&path), binary: wat::parse_str(&text).unwrap(), text, expected }
    };
    support::files(&support::root().join("wat/cases"), "wat").into_iter().map(read).collect()
}

fn in_wasmtime(check: impl Fn(&Case) -> Option<String>) {
    for case in cases().iter().filter(|case| !case.name.starts_with("legacy-")) {
        println!("{}", case.name);
        if let Some(outcome) = check(case) {
            assert_eq!(outcome.trim_start_matches("exception "), format!("I32({})", case.expected));
        }
    }
}

#[test]
fn in_wasmtime_with_the_defaults() {
    in_wasmtime(|case| {
        Some(match case.drives_itself() {
            true => case::run(&rewritten(&case.binary, &Options::default()), None).0.outcome,
            false => case::compare(&case.binary, &Options::default(), 0).0,
        })
    });
}

#[test]
fn in_wasmtime_suspended_between_instructions_too() {
    let options = Options { preempt: true, memory: Memory::Own { pages: 16 }, ..Options::default() };
    in_wasmtime(|case| {
        // `while_suspended` would run more often than in the plain run.
        let is_suitable = !case.drives_itself() && !case.text.contains("while_suspended");
        let period = if case.name.contains("deep") { 997 } else { 1 };
        is_suitable.then(|| case::compare(&probe::with_loops(&case.binary, || true), &options, period).0)
    });
}

fn job() -> Value {
    let each = cases().into_iter().map(|Case { name, binary, expected, .. }| {
        let rewritten = rewritten(&binary, &Options::default());
        json!({ "name": name, "original": binary, "rewritten": rewritten, "expected": expected })
    });
    each.collect()
}

#[test]
fn in_node() {
    assert!(node::run("cases.mjs", &job()).as_u64() > Some(100));
}

#[test]
fn in_chromium() {
    assert!(node::run("browser.mjs", &job()).as_u64() > Some(100));
}

#[test]
fn a_suspension_in_a_legacy_handler_is_translated_or_a_named_trap() {
    let case = cases().into_iter().find(|case| case.name == "legacy-eh-pause-in-catch").unwrap();
    let report = wasm_asyncify::rewrite(&case.binary, &Options::default()).unwrap().report;
    assert!(report.to_string().ends_with("translated legacy exceptions to try_table"));

    let kept = rewritten(&case.binary, &Options { keep_legacy_exceptions: true, ..Options::default() });
    assert!(!wasmprinter::print_bytes(&kept).unwrap().contains("try_table"));
    let trap = "asyncify.trap_suspended_in_legacy_handler";
    node::run("cases.mjs", &json!([{ "name": case.name, "rewritten": kept, "trap": trap }]));
}

//! `explain`, `--checks` and backtraces.

use wasm_asyncify::backtrace::Backtraces;
use wasm_asyncify::explain::Buffer;
use wasm_asyncify::{Options, explain, parse_list};

use crate::support::folder::Folder;
use crate::support::rig::{self, HEADER, Rig, START};
use crate::support::{list, node, rewritten};

const CHAIN: &str = r#"(table funcref (elem $_ZN4core3fmt5write17h0123456789abcdefE))
    (func $_Z5innerii (param i64) (result i64) (drop (call $pause (i32.const 0))) (local.get 0))
    (func $_ZN4core3fmt5write17h0123456789abcdefE (drop (call $_Z5innerii (i64.const 1))))
    (func $"<img src=x>\1b" (call_indirect (i32.const 0)))
    (func $run (export "run") (call $"<img src=x>\1b"))
    (func $unused (drop (call $pause (i32.const 0))))
    (func $quiet)"#;

fn buffer(fields: &str) -> Buffer {
    explain(rig::module(fields).as_bytes(), &Options::default()).unwrap().buffer
}

#[test]
fn the_buffer_is_what_the_deepest_stack_really_takes() {
    let mut rig = Rig::new(CHAIN);
    rig.suspend("run", &[]);
    assert_eq!(
        buffer(CHAIN),
        Buffer::Bounded { bytes: (rig.read(HEADER) - START) as u64, functions: vec![4, 3, 2, 1] }
    );

    let mutual =
        |call| format!("(func $a (drop (call $pause (i32.const 0))) ({call} $b)) (func $b ({call} $a))");
    assert!(matches!(buffer(&mutual("call")), Buffer::Recursive { functions } if functions.len() == 2));
    assert!(matches!(buffer(&mutual("return_call")), Buffer::Bounded { bytes: 4, .. }));
}

#[test]
fn the_command_prints_text_chains_json_and_a_page() {
    let folder = Folder::with(&[("in.wat", rig::module(CHAIN).as_bytes())]);
    let print =
        |flags: &str| String::from_utf8(folder.succeed(&format!("explain in.wat {flags}")).0).unwrap();
    insta::assert_snapshot!(
        [print(""), print("--why run"), print("--why quiet"), print("--why inner --ignore-imports")]
            .join("\n")
    );
    assert!(folder.fail("explain in.wat --why absent").contains("names no function"));

    let json: serde_json::Value = serde_json::from_str(&print("--json")).unwrap();
    assert_eq!(
        (&json["functions"][1]["label"], &json["functions"][0]["pulls_in"]["functions"]),
        (&"inner(int, int)".into(), &5.into())
    );
    let page = print("--html");
    assert!(page.contains("&lt;img src=x&gt;") && !page.contains("<img") && !page.contains("http"));
}

#[test]
fn checks_trap_at_once_in_the_function_that_was_left_out() {
    let checks = || Options { checks: true, ..Options::default() };
    let omissions = [
        (Options { remove: list(&["_Z5inner*"]), only: None, add: list(&["run"]), ..checks() }, "_Z5innerii"),
        (Options { only: Some(list(&["_Z*", "run"])), ..checks() }, "<img src=x>\x1b"),
        (Options { ignore_indirect: true, ..checks() }, "<img src=x>\x1b"),
        (Options { imports: Some(list(&[])), ..checks() }, "_Z5innerii"),
    ];
    for (options, culprit) in omissions {
        let error = Rig::with(CHAIN, &options).try_call("run", &[]).unwrap_err();
        let frames = error.downcast_ref::<wasmtime::WasmBacktrace>().unwrap().frames();
        assert_eq!(
            [frames[0].func_name(), frames[1].func_name()],
            [Some("asyncify.trap_caller_cannot_suspend"), Some(culprit)]
        );
    }
    Rig::with(CHAIN, &checks()).finish("run", &[]);
}

#[test]
fn a_saved_stack_gives_a_backtrace_and_an_only_list() {
    let wasm = rewritten(rig::module(CHAIN), &Options::default());
    let mut rig = Rig::load(&wasm);
    rig.suspend("run", &[]);
    let saved: Vec<_> = rig.frames().into_iter().flat_map(i32::to_le_bytes).collect();

    let mut backtraces = Backtraces::new(&wasm).unwrap();
    let frames: Vec<_> = backtraces.decode(&saved).unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(
        frames,
        [
            "inner(int, int) (function 1)",
            "core::fmt::write (function 2)",
            "<img src=x>\\u{1b} (function 3)",
            "run (function 4)"
        ]
    );
    assert!(backtraces.decode(&saved[4..]).is_err() && backtraces.decode(&[0; 8]).is_err());

    let only = backtraces.only_list();
    let options = Options { only: Some(parse_list(&only)), checks: true, ..Options::default() };
    assert_eq!(
        wasm_asyncify::rewrite(rig::module(CHAIN).as_bytes(), &options).unwrap().report.instrumented,
        4
    );
    Rig::with(CHAIN, &options).finish("run", &[]);

    let in_javascript = node::run("backtrace.mjs", &serde_json::json!({ "module": wasm, "saved": saved }));
    assert_eq!(
        in_javascript,
        serde_json::json!({ "decoded": [1, 2, 3, 4], "suspended": [[1, 2, 3, 4]], "recorded": only })
    );
}

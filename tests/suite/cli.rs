//! The `wasm-asyncify` command.

use std::fs;

use wasm_asyncify::{Globals, Memory, Options};

use crate::support::folder::Folder;
use crate::support::{list, rewritten};

const MODULE: &str = r#"(module
    (import "env" "a" (func $a)) (import "env" "b" (func $b)) (table (export "t") 1 funcref)
    (memory $first 1) (memory (export "memory") 1)
    (func $calls_a (call $a)) (func $calls_b (call $b)) (func $outer (call $calls_b))
    (func $indirect (call_indirect (i32.const 0))))"#;

fn folder() -> Folder {
    Folder::with(&[("in.wat", MODULE.as_bytes()), ("list.txt", b"\xef\xbb\xbfenv.a \r\n\r\nenv.c*\r\n")])
}

#[test]
fn a_file_is_rewritten_with_one_line_of_summary() {
    let folder = folder();
    let (_, summary) = folder.succeed("in.wat -o out.wasm");
    let output = folder.read("out.wasm");
    assert_eq!(output, rewritten(MODULE, &Options::default()));
    assert!(summary.starts_with("instrumented 4 of 4 functions; ") && summary.lines().count() == 1);
    assert!(summary.contains(&format!("-> {} bytes", output.len())));
}

#[test]
fn pipes_and_rewriting_in_place() {
    let folder = folder();
    let expected = rewritten(MODULE, &Options::default());
    let piped = folder.command("-q").stdin(fs::File::open(folder.path("in.wat")).unwrap()).output().unwrap();
    assert_eq!((piped.stdout, piped.stderr), (expected.clone(), Vec::new()));
    folder.succeed("in.wat -o in.wat");
    assert_eq!(folder.read("in.wat"), expected);
}

#[test]
fn each_flag_sets_its_option() {
    let base = Options::default;
    let none = || Options { imports: Some(Vec::new()), ..base() };
    let flags = [
        ("--imports env.a", Options { imports: Some(list(&["env.a"])), ..base() }),
        ("--imports @list.txt", Options { imports: Some(list(&["env.a"])), ..base() }),
        ("--ignore-imports", none()),
        ("--ignore-indirect", Options { ignore_indirect: true, ..base() }),
        ("--closed-tables", Options { closed_tables: true, ..base() }),
        (
            "--ignore-imports --add calls_b --propagate-add",
            Options { add: list(&["calls_b"]), propagate_add: true, ..none() },
        ),
        ("--remove calls_a --remove outer", Options { remove: list(&["calls_a", "outer"]), ..base() }),
        ("--only calls_a,calls_b", Options { only: Some(list(&["calls_*"])), ..base() }),
        ("--memory first", Options { memory: Memory::Named("0".into()), ..base() }),
        ("--own-memory=3", Options { memory: Memory::Own { pages: 3 }, ..base() }),
        ("--import-globals", Options { globals: Globals::Imported, ..base() }),
        ("--export-globals", Options { globals: Globals::Exported, ..base() }),
        ("--preempt", Options { preempt: true, ..base() }),
    ];
    let folder = folder();
    for (flags, options) in flags {
        let (output, _) = folder.succeed(&format!("{flags} in.wat"));
        assert!(output == rewritten(MODULE, &options) && output != rewritten(MODULE, &base()), "{flags}");
    }
}

#[test]
fn a_failure_is_one_message_and_leaves_the_output_alone() {
    let folder =
        Folder::with(&[("bad.wasm", b"\0asm\x01\0\0\0\x01"), ("ok.wat", b"(module)"), ("out.wasm", b"old")]);
    let failures = [
        ("bad.wasm -o out.wasm", "truncated"),
        ("missing.wasm -o out.wasm", "cannot read missing.wasm"),
        ("ok.wat --only @missing.txt -o out.wasm", "cannot read the list"),
        ("ok.wat --imports , -o out.wasm", "the list of --imports is empty"),
        ("ok.wat --memory heap -o out.wasm", "no memory called \"heap\""),
        ("ok.wat -o missing/out.wasm", "cannot write missing/out.wasm"),
    ];
    for (arguments, cause) in failures {
        let message = folder.fail(arguments);
        assert!(message.contains(cause) && message.lines().count() == 1, "{message}");
    }
    assert_eq!(folder.read("out.wasm"), b"old");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 3);
}

#[test]
fn text_saved_on_windows_is_read() {
    let saved = format!("\u{feff}\r\n{}\r\n", MODULE.replace('\n', " \r\n"));
    assert_eq!(rewritten(saved, &Options::default()), rewritten(MODULE, &Options::default()));
}

//! What becomes of names and custom sections.

use wasm_asyncify::{Globals, Options};
use wasmparser::Payload;

use crate::support::{custom_section, payloads, rewritten};

const MODULE: &str = r#"(module $app
    (@custom "dylink.0" (before first) "\01\04\00\00\00\00")
    (@custom "mine" (after code) "kept")
    (@custom "target_features" (after last) "\01+\07simd128")
    (import "asyncify" "stop_rewind" (func $stop_rewind))
    (import "env" "pause" (func $pause))
    (memory $heap 1) (global $sp (mut i32) (i32.const 0))
    (func $work (param $argument i32) (local $scratch i32)
      (local.get $argument) (@metadata.code.branch_hint "\01") (if (then (call $pause)))
      (local.get $scratch) (@metadata.code.branch_hint "\00") (if (then (global.set $sp (local.get $scratch))))))"#;

fn output() -> Vec<u8> {
    rewritten(MODULE, &Options { globals: Globals::Imported, ..Options::default() })
}

#[test]
fn custom_sections_survive_with_dylink_first() {
    let wasm = output();
    assert!(
        matches!(payloads(&wasm).nth(1), Some(Payload::CustomSection(first)) if first.name() == "dylink.0")
    );
    assert_eq!(custom_section(&wasm, "mine"), Some(&b"kept"[..]));
    assert_eq!(
        custom_section(&wasm, "target_features"),
        Some(&b"\x03+\x07simd128+\x0amultivalue+\x0fmutable-globals"[..])
    );
}

#[test]
fn names_follow_what_they_name() {
    let text = wasmprinter::print_bytes(output()).unwrap();
    for expected in [
        "(module $app",
        "call $pause",
        "global.set $sp",
        "(memory $heap",
        "local.get $argument",
        "(local $scratch i32)",
        "$asyncify.save_only_site",
    ] {
        assert!(text.contains(expected), "{expected} is missing from {text}");
    }
}

#[test]
fn branch_hints_stay_on_their_branches_and_keep_their_meaning() {
    let text = wasmprinter::print_bytes(output()).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(
        text.contains(r#"local.get $argument i32.eqz (@metadata.code.branch_hint "\00") br_if"#),
        "{text}"
    );
    assert!(text.contains(r#"local.get $scratch (@metadata.code.branch_hint "\00") if"#), "{text}");
}

#[test]
fn a_section_that_would_be_stale_is_dropped_with_a_warning() {
    let module = r#"(module (@custom "metadata.code.trace_inst" "") (func))"#;
    let output = wasm_asyncify::rewrite(module.as_bytes(), &Options::default()).unwrap();
    assert_eq!(custom_section(&output.wasm, "metadata.code.trace_inst"), None);
    assert!(output.report.warnings[0].to_string().contains("metadata.code.trace_inst"));
}

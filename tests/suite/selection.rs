//! Which functions are instrumented.

use wasm_asyncify::{Options, Warning, rewrite};

use crate::support::{list, refusal, rewritten};

const MODULE: &str = r#"(module
    (import "env" "sleep" (func $sleep)) (import "env" "log" (func $log))
    (table $quiet funcref (elem $leaf $with_param))
    (table $loud funcref (elem $leaf $sleeps $with_param))
    (table $open (export "table") 1 funcref)
    (func $leaf) (func $with_param (param i32))
    (func $sleeps (call $sleep)) (func $calls_sleeps (export "main") (call $sleeps))
    (func $logs (call $log)) (func $calls_logs (call $logs))
    (func $via_quiet (call_indirect $quiet (i32.const 0)))
    (func $via_loud (call_indirect $loud (i32.const 0)))
    (func $via_other_type (call_indirect $loud (param i32) (i32.const 0) (i32.const 0)))
    (func $via_open (call_indirect $open (i32.const 0))))"#;

/// The names of the functions that read the state.
fn picked(options: Options) -> String {
    let text = wasmprinter::print_bytes(rewritten(MODULE, &options)).unwrap();
    let functions = text.split("\n  (func $").skip(1).filter(|body| body.contains("asyncify.state"));
    let names = functions.map(|body| body.split(' ').next().unwrap());
    names.filter(|name| !name.starts_with("asyncify")).collect::<Vec<_>>().join(" ")
}

fn direct_only() -> Options {
    Options { imports: Some(list(&["env.sleep"])), ignore_indirect: true, ..Options::default() }
}

#[test]
fn by_default_imports_and_open_tables_suspend() {
    assert_eq!(picked(Options::default()), "sleeps calls_sleeps logs calls_logs via_loud via_open");
}

#[test]
fn imports_and_indirect_calls_can_be_ruled_out() {
    let no_imports = || Options { imports: Some(Vec::new()), ..Options::default() };
    assert_eq!(picked(direct_only()), "sleeps calls_sleeps");
    assert_eq!(picked(Options { imports: Some(list(&["*.l*"])), ..direct_only() }), "logs calls_logs");
    assert_eq!(picked(no_imports()), "via_open");
    assert_eq!(picked(Options { closed_tables: true, ..no_imports() }), "");
}

#[test]
fn the_remove_list_stops_propagation() {
    assert_eq!(picked(Options { remove: list(&["sleeps"]), ..direct_only() }), "");
    assert_eq!(picked(Options { remove: list(&["main"]), ..direct_only() }), "sleeps");
}

#[test]
fn listed_functions_have_their_indirect_calls_instrumented() {
    assert_eq!(
        picked(Options { add: list(&["via_quiet"]), ..direct_only() }),
        "sleeps calls_sleeps via_quiet"
    );
    assert_eq!(picked(Options { only: Some(list(&["via_q*", "4"])), ..direct_only() }), "sleeps via_quiet");
}

#[test]
fn the_add_list_propagates_only_when_asked() {
    let add = || Options { add: list(&["logs"]), ..direct_only() };
    assert!(!picked(add()).contains("calls_logs"));
    assert!(picked(Options { propagate_add: true, ..add() }).contains("calls_logs"));
}

#[test]
fn a_pattern_that_matches_nothing_suggests_the_nearest_name() {
    let options =
        Options { imports: Some(list(&["sleep"])), remove: list(&["calls_slep"]), ..Options::default() };
    let warnings = rewrite(MODULE.as_bytes(), &options).unwrap().report.warnings;
    assert_eq!(
        warnings.iter().map(Warning::to_string).collect::<Vec<_>>(),
        [
            r#""sleep" in the imports list matches nothing; did you mean "env.sleep"?"#,
            r#""calls_slep" in the remove list matches nothing; did you mean "calls_sleeps"?"#
        ]
    );
}

#[test]
fn contradictory_lists_are_errors() {
    let error = |add, remove, only: Option<&[&str]>| {
        refusal(
            MODULE,
            &Options { add: list(add), remove: list(remove), only: only.map(list), ..Options::default() },
        )
    };
    assert!(error(&["sleep"], &[], None).contains("is an import"));
    assert!(error(&["leaf"], &["l*"], None).contains("in both"));
    assert!(error(&["leaf"], &[], Some(&["logs"])).contains("cannot be used with"));
}

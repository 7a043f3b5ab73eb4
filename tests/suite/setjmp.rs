//! `--lower-setjmp`.

use std::path::Path;
use std::process::Command;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wasm_asyncify::{Options, StackPointer};

use crate::support::clang::WASI;
use crate::support::folder::Folder;
use crate::support::rig::{self, Rig};
use crate::support::{files, list, machine, node, refusal, rewritten, root, seeds, stem};

const IMPORTS: &str = r#"(import "env" "setjmp" (func $setjmp (param i32) (result i32)))
    (import "env" "longjmp" (func $longjmp (param i32 i32)))
    (global $__stack_pointer (mut i32) (i32.const 60000))"#;

fn options() -> Options {
    Options { lower_setjmp: true, ..Options::default() }
}

fn rig(fields: &str) -> Rig {
    Rig::with(&format!("{IMPORTS} {fields}"), &options())
}

#[test]
fn a_jump_brings_back_locals_operands_and_the_stack_pointer() {
    // More locals than a buffer holds, and a reference.
    let each = |text: &dyn Fn(i32) -> String| (1..=50).map(text).collect::<String>();
    let mut rig = rig(&format!(
        r#"(func $jump (global.set $__stack_pointer (i32.const 8)) (call $longjmp (i32.const 0) (i32.const 0)))
           (func (export "run") (result i32) (local $f funcref) (local {types}) (local $result i32)
             {set} (local.set $f (ref.func $jump))
             (local.set $result (i32.add (i32.load (i32.const 200)) (call $setjmp (i32.const 0))))
             (if (i32.eq (local.get $result) (i32.const 7))
               (then {clobber} (local.set $f (ref.null func)) (i32.store (i32.const 200) (i32.const 0)) (call $jump)))
             (i32.add (local.get $result) (global.get $__stack_pointer)) (i32.add (ref.is_null (local.get $f))) {sum})
           (elem declare func $jump)"#,
        types = each(&|_| "i32 ".into()),
        set = each(&|n| format!("(local.set {n} (i32.const {n}))")),
        clobber = each(&|n| format!("(local.set {n} (i32.const 0))")),
        sum = each(&|n| format!("(i32.add (local.get {n}))")),
    ));
    rig.write(200, 7);
    rig.write(156, -1);
    assert_eq!((rig.call("run", &[]), rig.read(156)), (7 + 1 + 60000 + 1275, -1));
}

#[test]
fn each_buffer_of_a_loop_keeps_its_own_locals_and_may_be_copied() {
    let mut rig = rig(r#"(func (export "run") (param $to i32) (result i32) (local $i i32)
        (loop $next
          (if (call $setjmp (i32.mul (local.get $i) (i32.const 156))) (then (return (local.get $i))))
          (br_if $next (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 5))))
        (memory.copy (i32.const 9000) (i32.mul (local.get $to) (i32.const 156)) (i32.const 156))
        (call $longjmp (i32.const 9000) (i32.const 1))
        unreachable)"#);
    assert_eq!([3, 0, 4].map(|to| rig.call("run", &[to])), [3, 0, 4]);
}

#[test]
fn no_handler_sees_a_jump_and_suspensions_may_come_between() {
    for [open, close] in [["block try_table (catch_all 0)", "end end"], ["try", "catch_all end"]] {
        let fields = format!(
            r#"{IMPORTS} (table funcref (elem $longjmp))
               (func $through (param $n i32)
                 {open} (call_indirect (param i32 i32) (i32.const 0) (call $pause (local.get $n)) (i32.const 0)) {close}
                 unreachable)
               (func (export "run") (result i32) (local $n i32)
                 {open}
                   (local.set $n (call $setjmp (i32.const 0)))
                   (if (i32.lt_u (call $pause (local.get $n)) (i32.const 43)) (then (call $through (local.get $n))))
                 {close}
                 (local.get $n))"#
        );
        let wasm = rewritten(rig::module(&fields), &options());
        let suspensions = node::run("cases.mjs", &serde_json::json!([{ "rewritten": wasm, "expected": 42 }]));
        assert_eq!(suspensions, 85);
    }
}

#[test]
fn a_jump_to_a_function_that_has_returned_is_a_named_trap() {
    let mut rig = rig(r#"(func $set (export "set") (param $jumps i32) (result i32)
          (if (local.get $jumps) (then (call $longjmp (i32.const 0) (i32.const 1))))
          (call $setjmp (i32.const 0)))"#);
    assert_eq!(rig.call("set", &[0]), 0);
    assert_eq!(rig.trap("set", &[1]), "asyncify.trap_longjmp_to_returned_function");
    assert_eq!(rig.call("set", &[0]), 0);
}

#[test]
fn nothing_else_is_touched() {
    let module = rig::module(&format!(
        "{IMPORTS} (func $quiet (call $quiet)) (func $jumps (call $longjmp (i32.const 0) (i32.const 0)))"
    ));
    let output = wasm_asyncify::rewrite(module.as_bytes(), &options()).unwrap();
    let text =
        wasmprinter::print_bytes(&output.wasm).unwrap().split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!((output.report.instrumented, text.matches("(import").count()), (0, 1));
    assert!(text.contains("call $quiet )"), "{text}");
}

#[test]
fn what_cannot_be_done_safely_is_refused() {
    let error = |fields: &str| refusal(rig::module(fields), &options());
    assert!(error(&format!("{IMPORTS} (table funcref (elem $setjmp))")).contains("the address of setjmp"));
    assert!(error(r#"(import "env" "setjmp" (func))"#).contains("must have the type"));

    let unnamed = IMPORTS.replace("__stack_pointer", "top")
        + "(func (global.set $top (i32.sub (global.get $top) (i32.const 8))))";
    assert!(error(&unnamed).contains("--stack-pointer"));
    for stack_pointer in [StackPointer::Named("top".into()), StackPointer::None] {
        rewritten(rig::module(&unnamed), &Options { stack_pointer, imports: Some(list(&[])), ..options() });
    }
}

/// Statements whose behaviour C defines: what changes after a `setjmp` is volatile.
fn statements(random: &mut SmallRng, depth: u32) -> String {
    let mut text = String::new();
    for _ in 0..random.random_range(1..4) {
        let (a, b, n) = (random.random_range(0..3), random.random_range(0..4), random.random_range(0..9));
        let inner = |random: &mut SmallRng| statements(random, depth - 1);
        text += &match random.random_range(0..if depth == 0 { 5 } else { 10 }) {
            0 => format!("v[{a}] = v[{a}] * 3 + {n} + fixed; see(v[{a}]);"),
            1 => format!("if (has_fuel()) see(f{b}(v[{a}]) + (unsigned)wide);"),
            2 => format!("if (has_fuel()) v[{a}] += table[(v[0] + {n}) % 4](fixed);"),
            3 => format!("if (v[{a}] % 3 && has_fuel()) jump(v[1] + {n}, {b});"),
            4 => format!("see(stack_depth(v) + (unsigned)(real * {n}));"),
            5 => format!("for (volatile int i = 0; i < {b}; i++) {{ {} }}", inner(random)),
            6 => format!("if (v[{a}] & 1) {{ {} }} else {{ {} }}", inner(random), inner(random)),
            _ => format!(
                "{{ jmp_buf here; const int level = count; const unsigned before = v[{a}] + {n};
                   switch ({}) {{ case 0: remember(level, here); {} if (has_fuel()) jump(v[{a}], {b}); break; case 1: count = level + {}; see(before); {} break;
                   default: count = level; {} }} count = level; see(before); }}",
                ["setjmp(here)", "_setjmp(here)"][a % 2],
                inner(random),
                n % 2,
                inner(random),
                inner(random)
            ),
        };
        text += "\n";
    }
    text
}

#[test]
fn random_programs_agree_with_their_native_builds() {
    seeds::check(12, 100, |seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let mut source = String::from("#include \"jumps.h\"\n");
        source.extend((0..4).map(|index| format!("FUNCTION(f{index}, {})\n", statements(&mut random, 3))));
        let folder = Folder::with(&[("random.c", source.as_bytes())]);
        folder.add("jumps.h").clang("random.c -o native");
        folder
            .clang(&format!("{WASI} -O{} random.c -o random.wasm", ["0", "1", "2", "z"][seed as usize % 4]));
        let expected = folder.run(folder.path("native"), "");
        assert_eq!(folder.run_rewritten("random.wasm", "--lower-setjmp --ignore-imports"), expected);

        // Stopped in the middle, and finished by another process.
        folder.succeed("random.wasm --lower-setjmp --preempt -o job.wasm");
        let (mut output, stopped) =
            folder.succeed(&format!("run job.wasm --checkpoint snap --stop-after {}", 20 + seed % 200));
        if stopped.contains("stopped") {
            output.extend(folder.succeed("resume snap job.wasm").0);
        }
        assert_eq!(String::from_utf8(output).unwrap(), expected);
        expected.matches("jump").count() as u64
    });
}

#[test]
fn lua_runs_with_exceptions_disabled_as_it_does_natively() {
    use wasmtime_wasi::p2::pipe::{MemoryInputPipe, MemoryOutputPipe};
    let (folder, example) = (Folder::with(&[]), root().join("examples/lua"));
    let metadata = folder.exit_with(
        0,
        Command::new(env!("CARGO"))
            .args(["metadata", "--format-version=1", "--manifest-path"])
            .arg(root().join("Cargo.toml")),
    );
    let metadata: serde_json::Value = serde_json::from_slice(&metadata.0).unwrap();
    let package =
        metadata["packages"].as_array().unwrap().iter().find(|package| package["name"] == "lua-src").unwrap();
    let versions =
        Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("").read_dir().unwrap();
    let lua = versions.map(|entry| entry.unwrap().path()).find(|path| stem(path) == "lua-5.4").unwrap();

    folder.exit_with(
        0,
        Command::new("clang-19")
            .arg("-I")
            .arg(&lua)
            .args(files(&lua, "c"))
            .arg(example.join("main.c"))
            .args(["-lm", "-o", "native"]),
    );
    let script = || std::fs::File::open(example.join("errors.lua")).unwrap();
    let (expected, _) = folder.exit_with(0, Command::new(folder.path("native")).stdin(script()));
    folder.exit_with(0, Command::new(example.join("build.sh")).arg(&lua).arg("lua.wasm"));
    folder.succeed("lua.wasm --lower-setjmp --ignore-imports -o lua.wasm");

    let engine = wasmtime::Engine::new(machine::config().wasm_exceptions(false)).unwrap();
    let (input, output) = (
        MemoryInputPipe::new(std::fs::read(example.join("errors.lua")).unwrap()),
        MemoryOutputPipe::new(1 << 16),
    );
    let mut store = wasmtime::Store::new(
        &engine,
        wasmtime_wasi::WasiCtx::builder().stdin(input).stdout(output.clone()).build_p1(),
    );
    let mut linker = wasmtime::Linker::new(&engine);
    wasmtime_wasi::p1::add_to_linker_sync(&mut linker, |wasi| wasi).unwrap();
    let instance = linker
        .instantiate(&mut store, &wasmtime::Module::new(&engine, folder.read("lua.wasm")).unwrap())
        .unwrap();
    instance.get_typed_func::<(), ()>(&mut store, "_start").unwrap().call(&mut store, ()).unwrap();
    assert_eq!(String::from_utf8_lossy(&output.contents()), String::from_utf8_lossy(&expected));
    assert!(expected.ends_with(b"closed\ntrue\tdead\n"));
}

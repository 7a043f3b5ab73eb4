//! The rules of docs/abi.md, on which existing runtimes depend.

use wasm_asyncify::{Globals, Memory, Options};
use wasmtime::*;

use crate::support::machine::ENGINE;
use crate::support::rig::{self, HEADER, JUNK, Rig, START};
use crate::support::{list, refusal, rewritten};

/// Returns `2x + 1`, with `x` live across the pause.
const RUN: &str = r#"(func $run (export "run") (param $x i32) (result i32)
    (i32.add (call $pause (local.get $x)) (local.get $x)))"#;

/// Pauses under `n` frames, and returns `1 + 1 + 2 + ... + n`.
const DEEP: &str = r#"(func $deep (export "deep") (param $n i32) (result i32)
    (if (result i32) (local.get $n)
      (then (i32.add (call $deep (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))
      (else (call $pause (i32.const 0)))))"#;

const CONTROLS: &str = r#"
    (import "asyncify" "start_unwind" (func $start_unwind (param i32)))
    (import "asyncify" "stop_unwind" (func $stop_unwind))
    (import "asyncify" "start_rewind" (func $start_rewind (param i32)))
    (import "asyncify" "stop_rewind" (func $stop_rewind))"#;

fn interface(wasm: &[u8]) -> (Vec<String>, Vec<String>) {
    let module = Module::new(&ENGINE, wasm).unwrap();
    let imports = module.imports().map(|import| format!("{}.{}", import.module(), import.name()));
    (imports.collect(), module.exports().map(|export| export.name().into()).collect())
}

fn instrumented(fields: &str) -> usize {
    wasm_asyncify::rewrite(rig::module(fields).as_bytes(), &Options::default()).unwrap().report.instrumented
}

#[test]
fn five_exports_are_added_and_nothing_else() {
    let (imports, exports) = interface(&rewritten(rig::module(RUN), &Options::default()));
    assert_eq!(imports, ["env.pause"]);
    let added = ["start_unwind", "stop_unwind", "start_rewind", "stop_rewind", "get_state"];
    assert_eq!(exports[..2], ["run", "memory"]);
    assert_eq!(exports[2..], added.map(|name| format!("asyncify_{name}")));
}

#[test]
fn the_states_are_0_1_and_2() {
    let mut rig = Rig::new(RUN);
    let mut state_after = |name, arguments: &[i32]| {
        rig.call(name, arguments);
        rig.call("asyncify_get_state", &[])
    };
    assert_eq!(state_after("run", &[20]), 1);
    assert_eq!(state_after("asyncify_stop_unwind", &[]), 0);
    assert_eq!(state_after("asyncify_start_rewind", &[HEADER]), 2);
    assert_eq!(state_after("run", &[]), 0);
}

#[test]
fn only_the_position_and_the_frames_are_written() {
    let mut rig = Rig::new(DEEP);
    rig.memory().fill(0xa5);
    rig.use_buffer(HEADER, START, 4096);
    let before = rig.memory().to_vec();
    rig.suspend("deep", &[3]);
    let position = rig.read(HEADER) as usize;
    let changed: Vec<_> = (0..before.len()).filter(|&at| before[at] != rig.memory()[at]).collect();
    let allowed = [HEADER as usize..HEADER as usize + 4, START as usize..position];
    assert!(changed.iter().all(|at| allowed.iter().any(|range| range.contains(at))));
    assert_eq!(changed.last(), Some(&(position - 1)), "the position is one past the last byte");
    assert_eq!(rig.resume("deep", HEADER), 7);
    assert_eq!(rig.read(HEADER), START);
}

#[test]
fn locals_that_share_a_slot_are_each_in_the_buffer_as_they_are() {
    // Both are live at the `if`, but each site needs only one.
    let either = r#"(func (export "either") (param $which i32) (param $a i32) (param $b i32) (result i32)
        (if (result i32) (local.get $which)
          (then (i32.add (call $pause (i32.const 0)) (local.get $a)))
          (else (i32.add (call $pause (i32.const 0)) (local.get $b))))
        NOPS)"#;
    // It is too large to be split, and so keeps the smaller frame.
    let options = Options { optimize: wasm_asyncify::Optimize::Speed, ..Options::default() };
    for (which, live) in [(1, 0x1100), (0, 0x0022)] {
        let mut rig = Rig::with(&either.replace("NOPS", &"nop ".repeat(2000)), &options);
        rig.suspend("either", &[which, 0x1100, 0x0022]);
        assert_eq!((rig.read(HEADER) - START, rig.read(START)), (8, live));
        assert_eq!(rig.resume("either", HEADER), live + 1);
    }
}

#[test]
fn an_import_gets_its_arguments_again_and_an_export_needs_none() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param i32 i32) (result i32)
             (i32.add (call $pause (i32.mul (local.get 0) (i32.load (i32.const 0)))) (local.get 1)))"#,
    );
    rig.write(0, 7);
    rig.suspend("run", &[6, 100]);
    rig.write(0, 8);
    assert_eq!(rig.resume("run", HEADER), 143);
    assert_eq!(rig.store.data().arguments, [42, 42]);
}

#[test]
fn the_buffer_may_be_freed_once_the_rewind_has_stopped() {
    let mut rig = Rig::new(
        r#"(func $inner (result i32)
             (call $pause (i32.const 1))
             (memory.fill (i32.const 1024) (i32.const 0xff) (i32.const 4096)))
           (func (export "run") (param i32) (result i32) (i32.add (call $inner) (local.get 0)))"#,
    );
    assert_eq!(rig.finish("run", &[40]), 42);
}

#[test]
fn the_same_bytes_rewind_again_and_elsewhere() {
    let mut rig = Rig::new(DEEP);
    rig.suspend("deep", &[4]);
    let (frames, position) = (rig.frames(), rig.read(HEADER));
    for _ in 0..3 {
        assert_eq!(rig.resume("deep", HEADER), 11);
        rig.write(HEADER, position);
        assert_eq!(rig.frames(), frames);
    }
    let mut other = Rig::new(DEEP);
    (9000..).step_by(4).zip(&frames).for_each(|(address, &word)| other.write(address, word));
    other.use_buffer(64, 9000 + position - START, 20000);
    assert_eq!(other.resume("deep", 64), 11);
}

#[test]
fn live_pointers_are_in_the_buffer_as_they_are() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param $local i32) (param $base i32) (param $wide i64) (result i32)
             (i32.add (local.get $base) (i32.const 8))
             (drop (call $pause (i32.const 0)))
             (i32.add (local.get $local))
             (i32.add (i32.wrap_i64 (local.get $wide))))"#,
    );
    rig.suspend("run", &[0x1110, 0x2220]);
    let frames = rig.frames();
    assert!(frames.contains(&0x1110) && frames.contains(&0x2228), "{frames:x?}");
}

#[test]
fn pointers_are_8_aligned_on_memory64() {
    let module = r#"(module (import "env" "pause" (func $pause)) (memory (export "memory") i64 1)
        (func (export "run") (param i32 i64 f32) (result i32 i64 f32) (call $pause) (local.get 0) (local.get 1) (local.get 2)))"#;
    let mut store = Store::new(&ENGINE, ());
    let pause = Func::wrap(&mut store, |mut caller: Caller<()>| {
        let start = caller.get_export("asyncify_start_unwind").unwrap().into_func().unwrap();
        start.call(caller, &[0i64.into()], &mut [])
    });
    let module = Module::new(&ENGINE, rewritten(module, &Options::default())).unwrap();
    let instance = Instance::new(&mut store, &module, &[pause.into()]).unwrap();
    let memory = instance.get_memory(&mut store, "memory").unwrap();
    memory.write(&mut store, 0, [16u64, 1024].map(u64::to_le_bytes).as_flattened()).unwrap();
    let run = instance.get_typed_func::<(i32, i64, f32), (i32, i64, f32)>(&mut store, "run").unwrap();
    run.call(&mut store, (1, 0x1234_5678_9abc, 2.0)).unwrap();
    let words = memory.data(&store).as_chunks::<8>().0;
    assert!(words.contains(&0x1234_5678_9abcu64.to_le_bytes()));
    assert_eq!(u64::from_le_bytes(words[0]) % 8, 0);
}

#[test]
fn a_frame_is_one_word_and_the_live_locals() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param $live i32) (param $dead i32) (result i32) (local $later i64)
             (drop (call $pause (i32.const 0)))
             (local.set $later (i64.const 1))
             (i32.add (local.get $live) (i32.wrap_i64 (local.get $later))))"#,
    );
    rig.suspend("run", &[1, 2]);
    assert_eq!(rig.frames().len(), 2);
}

#[test]
fn locals_that_are_never_live_together_share_a_slot() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param $first i32) (result i32) (local $second i32) (local $zero i32)
             (local.set $second (i32.add (call $pause (i32.const 0)) (local.get $first)))
             (i32.add (i32.add (call $pause (i32.const 0)) (local.get $second)) (local.get $zero)))"#,
    );
    rig.suspend("run", &[40]);
    assert_eq!(rig.frames().len(), 3);
    rig.resume("run", HEADER);
    assert_eq!(rig.resume("run", HEADER), 42);
}

#[test]
fn an_argument_that_is_saved_takes_whichever_slot_is_free_at_its_call() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param $a i32) (result i32) (local $b i32)
             (local.set $b (i32.add (call $pause (i32.load (i32.const 0))) (local.get $a)))
             (local.set $a (i32.add (call $pause (i32.load (i32.const 0))) (local.get $b)))
             (i32.add (i32.add (call $pause (i32.const 0)) (local.get $a)) (local.get $b)))"#,
    );
    rig.suspend("run", &[10]);
    assert_eq!(rig.frames().len(), 3);
    assert_eq!([(); 3].map(|()| rig.resume("run", HEADER))[2], 24);
}

#[test]
fn an_uninstrumented_frame_in_the_middle_runs_again() {
    let fields = format!(
        r#"{RUN} (table funcref (elem $middle))
           (func $middle (param i32) (result i32)
             (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (local.get 0)))
             (call $run (local.get 0)))
           (func $outer (export "outer") (param i32) (result i32)
             (call_indirect (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)) (i32.const 0)))"#
    );
    let mut rig = Rig::with(&fields, &Options { only: Some(list(&["run", "outer"])), ..Options::default() });
    assert_eq!(rig.finish("outer", &[9]), 21);
    assert_eq!(rig.read(0), 20);
}

#[test]
fn a_function_that_cannot_suspend_works_in_every_state() {
    let fields = format!(
        r#"{RUN} (func $get (result i32) (i32.const 5)) (func (export "save") (result i32) (call $get))"#
    );
    let mut rig = Rig::new(&fields);
    for start in ["asyncify_start_unwind", "asyncify_start_rewind"] {
        rig.call(start, &[HEADER]);
        assert_eq!((rig.call("save", &[]), rig.read(HEADER)), (5, START));
    }
}

#[test]
fn live_values_are_not_read_again_from_memory_or_globals() {
    let mut rig = Rig::new(
        r#"(global $g (mut i32) (i32.const 10))
           (func (export "clobber") (global.set $g (i32.const 0)) (i32.store (i32.const 0) (i32.const 0)))
           (func (export "run") (result i32)
             (global.get $g) (i32.load (i32.const 0)) (call $pause (i32.const 0)) (i32.add) (i32.add))"#,
    );
    rig.write(0, 100);
    rig.suspend("run", &[]);
    rig.call("clobber", &[]);
    assert_eq!(rig.resume("run", HEADER), 111);
}

#[test]
fn junk_from_an_unwinding_import_is_not_saved() {
    let mut rig = Rig::new(
        r#"(func (export "run") (param $x i32) (result i32)
             (local.set $x (call $pause (local.get $x)))
             (i32.add (call $pause (local.get $x)) (local.get $x)))"#,
    );
    rig.suspend("run", &[1]);
    assert!(!rig.frames().contains(&JUNK));
    rig.resume("run", HEADER);
    assert!(!rig.frames().contains(&JUNK));
}

#[test]
fn a_call_before_unreachable_is_checked() {
    Rig::new(r#"(func (export "run") (call $pause (i32.const 0)) unreachable)"#).suspend("run", &[]);
}

#[test]
fn a_return_to_unreachable_is_not_taken_for_an_unwind() {
    let exits = [
        "return",
        "return_call $null",
        "ref.func $null return_call_ref $nothing",
        "i32.const 0 return_call_indirect (type $nothing)",
        "br 1",
        "i32.const 1 br_if 1",
        "i32.const 0 br_table 1 0",
        "i32.const 1 br_table 0 1",
        "ref.null none br_on_null 1 drop",
        "drop (ref.i31 (i32.const 0)) br_on_non_null 1 ref.null none",
        "br_on_cast 1 anyref i31ref",
        "br_on_cast_fail 1 anyref (ref i31)",
        "try_table (catch $tag 1) ref.null none throw $tag end",
    ];
    for exit in exits {
        let mut rig = Rig::new(&format!(
            r#"(type $nothing (func (result anyref))) (tag $tag (param anyref)) (table funcref (elem $null))
               (func $null (type $nothing) ref.null none)
               (func $callee (result anyref)
                 (drop (call $pause (i32.const 0))) (block (result anyref) ref.null none {exit}) unreachable)
               (func $run (export "run") (call $callee) unreachable)"#
        ));
        rig.suspend("run", &[]);
        rig.call("asyncify_start_rewind", &[HEADER]);
        assert_eq!(rig.trap("run", &[]), "run", "{exit}");
    }
}

#[test]
fn the_stop_functions_are_interchangeable_optional_and_always_legal() {
    let mut rig = Rig::new(RUN);
    rig.memory()[..8].copy_from_slice(&[9, 0, 0, 0, 1, 0, 0, 0]);
    rig.call("asyncify_stop_rewind", &[]);
    rig.call("asyncify_stop_unwind", &[]);
    rig.call("run", &[1]);
    rig.call("asyncify_stop_rewind", &[]);
    assert_eq!(rig.resume("run", HEADER), 3);
    rig.call("run", &[2]);
    assert_eq!(rig.resume("run", HEADER), 5);
}

#[test]
fn stacks_resume_in_any_order_and_may_be_abandoned() {
    let mut rig = Rig::new(DEEP);
    for task in 0..5 {
        rig.use_buffer(16 * task, 4096 * (task + 1), 4096 * (task + 2));
        rig.suspend("deep", &[task]);
    }
    assert_eq!([3, 0, 4, 1].map(|task| rig.resume("deep", 16 * task)), [7, 1, 11, 2]);
}

#[test]
fn overflow_writes_nothing_past_the_end_and_says_what_was_needed() {
    let mut rig = Rig::new(DEEP);
    rig.suspend("deep", &[20]);
    let needed = rig.read(HEADER);

    for end in (START..needed).step_by(3) {
        rig.memory().fill(0xa5);
        rig.use_buffer(HEADER, START, end);
        rig.call("deep", &[20]);
        assert_eq!(rig.trap("asyncify_stop_unwind", &[]), "asyncify.trap_buffer_overflow");
        assert_eq!((rig.call("asyncify_get_state", &[]), rig.read(HEADER)), (0, needed));
        assert!(rig.memory()[end as usize..].iter().all(|&byte| byte == 0xa5));
    }
    for (start, state) in [("asyncify_start_unwind", 1), ("asyncify_start_rewind", 2)] {
        assert_eq!(rig.trap(start, &[HEADER]), "asyncify.trap_buffer_overflow");
        assert_eq!(rig.call("asyncify_get_state", &[]), state);
    }
    rig.use_buffer(HEADER, START, needed);
    rig.call("asyncify_stop_rewind", &[]);
    assert_eq!(rig.finish("deep", &[20]), 211);
}

#[test]
fn a_rewind_into_another_function_is_a_named_trap() {
    let mut rig = Rig::new(&format!("{RUN} {DEEP}"));
    rig.suspend("run", &[]);
    rig.call("asyncify_start_rewind", &[HEADER]);
    assert_eq!(rig.trap("deep", &[]), "asyncify.trap_rewound_into_wrong_function");
    rig.call("asyncify_start_unwind", &[HEADER]);
    assert_eq!(rig.trap("deep", &[]), "asyncify.trap_called_while_unwinding");
}

#[test]
fn control_imports_become_calls() {
    let fields = format!("{CONTROLS} (func (call $stop_rewind))");
    assert_eq!(interface(&rewritten(rig::module(&fields), &Options::default())).0, ["env.pause"]);
    let wrong = r#"(module (import "asyncify" "start_unwind" (func)))"#;
    assert!(refusal(wrong, &Options::default()).contains("must have the type"));
}

#[test]
fn the_ends_of_an_in_module_runtime_are_not_instrumented() {
    let with = |body: &str, caller: &str| {
        instrumented(&format!(
            "{CONTROLS} (table funcref (elem $f)) (func $f {body} (drop (call $pause (i32.const 0)))) (func {caller})"
        ))
    };
    let (direct, indirect) = ("(call $f)", "(call_indirect (i32.const 0))");
    for bottom in ["(call $start_unwind (i32.const 0))", "(call $stop_rewind)"] {
        assert_eq!([with(bottom, ""), with(bottom, direct), with(bottom, indirect)], [0, 1, 1]);
        for top in ["(call $stop_unwind)", "(call $start_rewind (i32.const 0))"] {
            for body in [top.to_string(), format!("{top} {bottom}")] {
                assert_eq!([with(&body, direct), with(&body, indirect)], [0, 1]);
            }
        }
    }
}

#[test]
fn linked_modules_share_two_globals_and_one_stack() {
    let main = rig::module(&format!(
        r#"(table (export "table") 1 funcref) {RUN}
           (func (export "outer") (param i32) (result i32)
             (i32.add (call_indirect (param i32) (result i32) (local.get 0) (i32.const 0)) (local.get 0)))"#
    ));
    let side = r#"(module
        (import "env" "run" (func $run (param i32) (result i32)))
        (import "env" "memory" (memory 1)) (import "env" "table" (table 1 funcref)) (elem (i32.const 0) $f)
        (func $f (param i32) (result i32) (i32.mul (call $run (local.get 0)) (local.get 0))))"#;
    let main = rewritten(main, &Options { globals: Globals::Exported, ..Options::default() });
    let side = rewritten(side, &Options { globals: Globals::Imported, ..Options::default() });
    assert_eq!(interface(&side).0[3..], ["env.__asyncify_state", "env.__asyncify_data"]);

    let mut rig = Rig::load(&main);
    let mut linker = Linker::new(&ENGINE);
    linker.instance(&mut rig.store, "env", rig.instance).unwrap();
    linker.instantiate(&mut rig.store, &Module::new(&ENGINE, side).unwrap()).unwrap();
    assert_eq!(rig.finish("outer", &[10]), 220);
}

#[test]
fn a_memory_is_added_only_when_there_is_none_to_use() {
    let has_own = |module: &str, memory| {
        let wasm = rewritten(module, &Options { memory, ..Options::default() });
        interface(&wasm).1.contains(&"asyncify_memory".into())
    };
    assert!(has_own("(module)", Memory::Default));
    assert!(!has_own("(memory 1)", Memory::Default));
    assert!(has_own("(memory 1)", Memory::Own { pages: 1 }));
    assert!(has_own("(memory 1) (memory 1)", Memory::Default));
    assert!(!has_own("(memory 1) (memory $heap 1)", Memory::Named("heap".into())));
}

#[test]
fn a_start_function_runs_once() {
    let start = "(func $start (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1)))) (start $start)";
    let mut rig = Rig::new(&format!("{CONTROLS} {RUN} {start}"));
    assert_eq!((rig.finish("run", &[1]), rig.read(0)), (3, 1));
}

#[test]
fn with_the_counter_unset_a_preemptible_module_runs_as_before() {
    let spin = r#"(func (export "spin") (param i32) (result i32)
        (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1))))) (i32.const 7))"#;
    let mut rig = Rig::with(spin, &Options { preempt: true, ..Options::default() });
    assert_eq!((rig.call("spin", &[1_000_000]), rig.call("asyncify_get_state", &[])), (7, 0));
}

//! References that are live across a suspension: kept as long as they are needed, and no longer.

use std::sync::Arc;

use wasm_asyncify::Options;
use wasmtime::*;

use crate::support::rig::{self, HEADER, Rig, START};
use crate::support::{payloads, rewritten};

/// Holds a reference in each of `n + 1` frames across a pause, and returns how many are not null.
const HOLD: &str = r#"(func $hold (export "hold") (param $n i32) (param $held externref) (result i32)
    (i32.add
      (if (result i32) (local.get $n)
        (then (call $hold (i32.sub (local.get $n) (i32.const 1)) (local.get $held)))
        (else (i32.mul (call $pause (i32.const 0)) (i32.const 0))))
      (i32.eqz (ref.is_null (local.get $held)))))"#;

/// Suspends `hold` with a new object, which shares `token` for as long as it lives.
fn suspend(rig: &mut Rig, depth: i32, token: &Arc<()>) {
    let hold = rig.instance.get_func(&mut rig.store, "hold").unwrap();
    let mut scope = RootScope::new(&mut rig.store);
    let object = ExternRef::new(&mut scope, token.clone()).unwrap();
    hold.call(&mut scope, &[depth.into(), object.into()], &mut [Val::I32(0)]).unwrap();
    drop(scope);
    rig.call("asyncify_stop_unwind", &[]);
}

fn alive(rig: &mut Rig, token: &Arc<()>) -> usize {
    rig.store.gc(None).unwrap();
    Arc::strong_count(token) - 1
}

#[test]
fn a_host_that_knows_only_the_five_exports_leaks_nothing() {
    let (mut rig, token) = (Rig::new(HOLD), Arc::new(()));
    for round in 0..2000 {
        rig.use_buffer(16 * (round % 3), START, 32768);
        suspend(&mut rig, round % 70, &token);
        assert_eq!(rig.resume("hold", 16 * (round % 3)), round % 70 + 1);
    }
    assert!(alive(&mut rig, &token) <= 3);
}

#[test]
fn a_host_that_never_reuses_an_address_leaks_nothing_that_it_releases() {
    let (mut rig, token) = (Rig::new(HOLD), Arc::new(()));
    for round in 0..200 {
        rig.use_buffer(8 * round, START, 32768);
        suspend(&mut rig, 1, &token);
        rig.resume("hold", 8 * round);
        rig.call("asyncify_release", &[8 * round]);
    }
    assert_eq!(alive(&mut rig, &token), 0);
}

#[test]
fn stacks_keep_their_references_until_they_resume_in_any_order() {
    let (mut rig, token) = (Rig::new(HOLD), Arc::new(()));
    for task in 0..6 {
        rig.use_buffer(16 * task, 4096 * (task + 1), 4096 * (task + 2));
        suspend(&mut rig, 20 * task, &token);
    }
    assert_eq!(alive(&mut rig, &token), 6);
    for task in [4, 0, 5, 2, 1, 3] {
        assert_eq!(rig.resume("hold", 16 * task), 20 * task + 1);
    }
}

#[test]
fn release_frees_an_abandoned_stack_and_its_handles_go_stale() {
    let (mut rig, token) = (Rig::new(HOLD), Arc::new(()));
    suspend(&mut rig, 100, &token);
    assert_eq!(alive(&mut rig, &token), 1);
    rig.call("asyncify_release", &[HEADER]);
    rig.call("asyncify_release", &[HEADER]);
    assert_eq!(alive(&mut rig, &token), 0);
    rig.call("asyncify_start_rewind", &[HEADER]);
    assert_eq!(rig.trap("hold", &[]), "asyncify.trap_references_already_freed");
}

#[test]
fn a_module_that_keeps_no_reference_has_no_table() {
    let dead = r#"(func (param externref) (result i32) (drop (local.get 0)) (call $pause (i32.const 0)))"#;
    let has_table = |fields| {
        let wasm = rewritten(rig::module(fields), &Options::default());
        payloads(&wasm).any(|payload| matches!(payload, wasmparser::Payload::TableSection(_)))
    };
    assert_eq!([has_table(dead), has_table(HOLD)], [false, true]);
}

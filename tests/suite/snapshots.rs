//! Snapshots: what they hold, what they refuse, and that other engines and later releases read them.

use serde_json::json;
use sha2::{Digest, Sha256};
use wasm_asyncify::Options;
use wasm_asyncify::host::*;
use wasmtime::{ExternRef, Store};

use crate::host::{WAIT, answer, finish, guest, imports, stack_guest, suspend};
use crate::support::machine::ENGINE;
use crate::support::{node, rewritten, root};

/// What `run(21)` of state.wat returns.
const DIGEST: i32 = 42 + 1000 + 41 + 1 + 100 + 3 - 5 + 4 + 100;

fn options() -> Options {
    Options { snapshots: true, ..Options::default() }
}

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(root().join("tests/fixtures").join(name)).unwrap()
}

fn start(wasm: &[u8]) -> Guest<()> {
    Guest::new(Store::new(&ENGINE, ()), &Program::new(&ENGINE, wasm).unwrap(), &imports()).unwrap()
}

fn restore(bytes: &[u8], wasm: &[u8]) -> wasmtime::Result<Guest<()>> {
    let snapshot = Snapshot::from_bytes(bytes, wasm)?;
    Guest::restore(Store::new(&ENGINE, ()), &Program::new(&ENGINE, wasm)?, &imports(), &snapshot)
}

/// The rewritten state.wat, and a snapshot in the middle of `run(21)`.
fn state_snapshot() -> (Vec<u8>, Vec<u8>) {
    let wasm = rewritten(fixture("state.wat"), &options());
    let mut guest = start(&wasm);
    suspend(&mut guest, "run", &[21.into(), 5i64.into()]);
    (guest.snapshot().unwrap().to_bytes().unwrap(), wasm)
}

fn check_state(bytes: &[u8], wasm: &[u8]) {
    let mut guest = restore(bytes, wasm).unwrap();
    assert!(guest.start("use_data", &[]).is_err() && guest.start("use_elements", &[]).is_err());
    let task = guest.tasks().next().unwrap();
    assert_eq!((answer(&guest, task), finish(&mut guest, task)), (21, DIGEST));
}

#[test]
fn every_kind_of_state_comes_back_from_a_small_file() {
    let (bytes, wasm) = state_snapshot();
    assert!(bytes.len() < 4000, "{} bytes", bytes.len());
    check_state(&bytes, &wasm);
}

/// These two files must never change: they stand for what users have stored.
#[test]
fn a_version_1_snapshot_resumes() {
    let (bytes, wasm) = (fixture("version-1.snap"), fixture("version-1.wasm"));
    check_state(&bytes, &wasm);
    let results = node::run("snapshots.mjs", &json!({ "engine": "node", "module": wasm, "snapshot": bytes }));
    assert_eq!(results["results"], json!([DIGEST]));
}

#[test]
fn snapshots_travel_to_node_and_chromium_and_back() {
    let wasm = rewritten(stack_guest("-Wl,--max-memory=1048576"), &options());
    let mut guest = start(&wasm);
    (0..10).for_each(|id| _ = suspend(&mut guest, "work", &[id.into(), 4.into()]));
    let overlapping = guest.snapshot().unwrap().to_bytes().unwrap();
    let expected: Vec<_> = (0..10).map(|id| 12 * id + 28).collect();
    let (state, state_wasm) = state_snapshot();

    for engine in ["node", "chromium"] {
        // It finishes the calls there, and also returns a snapshot of its own, from part of the way.
        let travel = |wasm: &[u8], bytes: &[u8], answers: u32| {
            let reply = node::run(
                "snapshots.mjs",
                &json!({ "engine": engine, "module": wasm, "snapshot": bytes, "answers": answers }),
            );
            (reply["results"].clone(), serde_json::from_value::<Vec<u8>>(reply["snapshot"].clone()).unwrap())
        };
        let (results, back) = travel(&state_wasm, &state, 0);
        assert_eq!(results, json!([DIGEST]));
        check_state(&back, &state_wasm);

        let (results, back) = travel(&wasm, &overlapping, 3);
        assert_eq!(results, json!(expected));
        let mut guest = restore(&back, &wasm).unwrap();
        let tasks: Vec<_> = guest.tasks().collect();
        assert!(
            tasks.into_iter().rev().map(|task| finish(&mut guest, task)).eq(expected.iter().rev().copied())
        );
    }
}

#[test]
fn forks_go_their_own_ways() {
    let mut guest = guest(fixture("state.wat"), &options());
    let task = suspend(&mut guest, "run", &[21.into(), 0i64.into()]);
    for value in 0..20 {
        let step =
            guest.fork(Store::new(&ENGINE, ())).unwrap().resume(task, Resume::With(vec![value.into()]));
        assert!(matches!(step, Ok(Step::Done(results)) if results[0].i32() == Some(DIGEST - 21 + value)));
    }
    assert_eq!(finish(&mut guest, task), DIGEST);
}

#[test]
fn what_cannot_be_saved_is_named() {
    let modules = [
        (
            "(global $held (mut externref) (ref.null extern))",
            "(global.set $held (local.get 0))",
            "",
            "an externref in global 0 \"held\"",
        ),
        ("(table 1 externref)", "(table.set (i32.const 0) (local.get 0))", "", "an externref in table 0"),
        ("", "", "(drop (local.get 0))", "an externref in a suspended call"),
        (
            "(type $s (struct (field (mut i32))))",
            "(struct.new_default $s)",
            "drop",
            "a GC object in a suspended call",
        ),
        (
            "(type $s (struct (field (mut i32)))) (global (ref $s) (struct.new_default $s))",
            "",
            "",
            "a GC object in global 0",
        ),
    ];
    for (fields, before, after, name) in modules {
        let module = format!(
            r#"{WAIT} {fields} (func (export "run") (param externref) {before} (drop (call $wait (i32.const 0))) {after})"#
        );
        let mut guest = guest(module, &options());
        let object = ExternRef::new(guest.store(), ()).unwrap().to_owned_rooted(guest.store()).unwrap();
        suspend(&mut guest, "run", &[Value::Extern(Some(object))]);
        assert_eq!(
            guest.snapshot().err().unwrap().to_string(),
            format!("cannot take a snapshot: there is {name}")
        );
    }

    let mut open = guest("(table (export \"table\") 1 funcref)", &options());
    let (table, foreign) =
        (open.instance().get_table(open.store(), "table"), wasmtime::Func::wrap(open.store(), || ()));
    table.unwrap().set(open.store(), 0, foreign.into()).unwrap();
    assert!(open.snapshot().err().unwrap().to_string().ends_with("from outside the module in table 0"));
    assert!(
        guest("(module)", &Options::default()).snapshot().err().unwrap().to_string().contains("--snapshots")
    );
}

#[test]
fn a_damaged_file_is_refused_with_the_cause() {
    let (bytes, wasm) = state_snapshot();
    let cause = |bytes: &[u8], wasm: &[u8]| Snapshot::from_bytes(bytes, wasm).err().unwrap().to_string();
    assert!(cause(&wasm, &wasm).contains("not a snapshot"));
    assert!(cause(&bytes, &rewritten("(module)", &options())).contains("another module"));
    assert!(cause(&[&bytes[..8], &[2], &bytes[9..]].concat(), &wasm).contains("format version 2"));
    for at in 1..bytes.len() {
        assert!(cause(&bytes[..at], &wasm).contains("truncated"));
        let mut altered = bytes.clone();
        altered[at] ^= 0x40;
        assert!(cause(&altered, &wasm).contains(if at < 52 { "invalid snapshot" } else { "altered" }));

        // With a checksum to match, it may be read or not, but nothing panics.
        let (contents, checksum) = altered.split_last_chunk_mut().unwrap();
        *checksum = Sha256::digest(contents).into();
        _ = Snapshot::from_bytes(&altered, &wasm);
    }
}

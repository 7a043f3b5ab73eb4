//! Tasks on wasmtime, by hand and as futures.

use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures::FutureExt;
use futures::executor::block_on;
use futures::future::join_all;
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wasm_asyncify::Options;
use wasm_asyncify::host::*;
use wasmtime::{ExternRef, Linker, RootScope, Store, format_err};

use crate::support::clang::BARE;
use crate::support::folder::Folder;
use crate::support::machine::ENGINE;
use crate::support::{list, rewritten, root};

pub const WAIT: &str = r#"(import "env" "wait_for" (func $wait (param i32) (result i32)))"#;
/// Waits under `n` frames, and returns that result plus `1 + 2 + ... + n`.
pub const DEEP: &str = r#"(func $deep (export "deep") (param $n i32) (result i32)
    (if (result i32) (local.get $n)
      (then (i32.add (call $deep (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))
      (else (call $wait (i32.const 7)))))"#;

pub fn imports() -> Imports<()> {
    let mut linker = Linker::new(&ENGINE);
    linker.func_wrap("env", "fill_later", |_: i32, _: i32, _: i32| ()).unwrap();
    let mut imports = Imports::new(linker);
    imports.suspending("env", "wait_for");
    imports
}

fn linked(module: impl AsRef<[u8]>, options: &Options, imports: &Imports<()>) -> wasmtime::Result<Guest<()>> {
    Guest::new(Store::new(&ENGINE, ()), &Program::new(&ENGINE, &rewritten(module, options))?, imports)
}

pub fn guest(module: impl AsRef<[u8]>, options: &Options) -> Guest<()> {
    linked(module, options, &imports()).unwrap()
}

#[track_caller]
pub fn suspend(guest: &mut Guest<()>, export: &str, arguments: &[Value]) -> Task {
    let Step::Suspended(task) = guest.start(export, arguments).unwrap() else { panic!("it did not suspend") };
    task
}

/// The argument of the import that a task waits for.
pub fn answer(guest: &Guest<()>, task: Task) -> i32 {
    let Waiting::Import { name: "env.wait_for", arguments } = guest.waiting(task).unwrap() else {
        panic!("not an import")
    };
    arguments[0].i32().unwrap()
}

/// Answers each of a task's imports with its argument, and returns its result.
#[track_caller]
pub fn finish(guest: &mut Guest<()>, task: Task) -> i32 {
    loop {
        if let Step::Done(results) =
            guest.resume(task, Resume::With(vec![answer(guest, task).into()])).unwrap()
        {
            return results[0].i32().unwrap();
        }
    }
}

/// The JavaScript runtime's C guest, whose `work(id, rounds)` returns `8 * id + 28 + rounds * id`.
pub fn stack_guest(flags: &str) -> Vec<u8> {
    let folder =
        Folder::with(&[("stack.c", &std::fs::read(root().join("js-runtime/test/guests/stack.c")).unwrap())]);
    folder.clang(&format!("{BARE} -O2 {flags} stack.c -o guest.wasm"));
    folder.read("guest.wasm")
}

#[test]
fn stacks_of_every_depth_suspend_in_every_kind_of_memory() {
    for memory in [
        "(memory (export \"m\") 1)",
        "(memory (export \"m\") i64 1)",
        "(memory (export \"m\") 1 2 shared)",
        "(memory (export \"m\") 0)",
        "",
    ] {
        let mut guest = guest(format!("{WAIT} {memory} {DEEP}"), &Options::default());
        let tasks: Vec<_> = (0..300)
            .chain([5000])
            .map(|depth| (depth, suspend(&mut guest, "deep", &[depth.into()])))
            .collect();
        let instance = guest.instance();
        let plain = instance.get_memory(guest.store(), "m");
        assert!(plain.is_none_or(|memory| memory.data(guest.store()).iter().all(|&byte| byte == 0)));
        for (depth, task) in tasks {
            assert_eq!(finish(&mut guest, task), 7 + depth * (depth + 1) / 2);
        }
    }
}

#[test]
fn an_import_that_is_ready_does_not_suspend_and_one_that_is_not_can_be_repeated() {
    let calls = Arc::new(Mutex::new(0));
    let mut imports = imports();
    imports.polled("env", "wait_for", move |_, _| {
        *calls.lock().unwrap() += 1;
        Ok(Some(*calls.lock().unwrap())
            .filter(|&calls| calls != 2)
            .map_or(Poll::Pending, |calls| Poll::Ready(vec![Value::I32(calls)])))
    });
    let mut guest = linked(format!("{WAIT} {DEEP}"), &Options::default(), &imports).unwrap();
    assert_eq!(format!("{:?}", guest.start("deep", &[3.into()])), "Ok(Done([I32(7)]))");
    let task = suspend(&mut guest, "deep", &[3.into()]);
    assert_eq!(format!("{:?}", guest.resume(task, Resume::Again)), "Ok(Done([I32(9)]))");
    assert!(matches!(
        guest.resume(task, Resume::Again).unwrap_err().downcast_ref(),
        Some(HostError::NoSuchTask)
    ));
}

#[test]
fn a_task_ends_by_a_value_an_error_or_being_dropped_and_holds_nothing_after() {
    let module = format!(
        r#"{WAIT} (global $cleanups (export "cleanups") (mut i32) (i32.const 0))
           (func (export "hold") (param externref) (result i32)
             (block $failed (result exnref)
               (try_table (catch_all_ref $failed) (return (i32.add (call $wait (i32.const 1)) (ref.is_null (local.get 0)))))
               unreachable)
             (global.set $cleanups (i32.add (global.get $cleanups) (i32.const 1)))
             throw_ref)"#
    );
    let (mut guest, token) = (guest(module, &Options::default()), Arc::new(()));
    let [finished, failed, dropped] = [(); 3].map(|()| {
        let mut scope = RootScope::new(guest.store());
        let object = ExternRef::new(&mut scope, token.clone()).unwrap().to_owned_rooted(&mut scope).unwrap();
        drop(scope);
        suspend(&mut guest, "hold", &[Value::Extern(Some(object))])
    });
    assert_eq!(
        guest.resume(failed, Resume::Fail(format_err!("timed out"))).unwrap_err().to_string(),
        "timed out"
    );
    guest.discard(dropped).unwrap();
    guest.store().gc(None).unwrap();
    assert_eq!(Arc::strong_count(&token), 2);
    assert_eq!(finish(&mut guest, finished), 1);
    guest.store().gc(None).unwrap();
    assert_eq!((Arc::strong_count(&token), guest.tasks().count()), (1, 0));
    let cleanups = guest.instance().get_global(guest.store(), "cleanups").unwrap();
    assert_eq!(cleanups.get(guest.store()).i32(), Some(1));
}

#[test]
fn several_references_pass_through_an_import_and_out_of_an_export() {
    let module = r#"(import "env" "swap" (func $swap (param externref externref) (result (ref extern) (ref extern))))
        (func (export "swap") (param externref externref) (result externref externref)
          (call $swap (local.get 0) (local.get 1)))"#;
    let mut imports = imports();
    imports.suspending("env", "swap");
    let mut guest = linked(module, &Options::default(), &imports).unwrap();
    let objects = [1, 2].map(|number: i32| {
        Value::Extern(ExternRef::new(guest.store(), number).unwrap().to_owned_rooted(guest.store()).ok())
    });
    let task = suspend(&mut guest, "swap", &objects);
    let Waiting::Import { arguments, .. } = guest.waiting(task).unwrap() else { panic!("not an import") };
    let swapped = arguments.iter().rev().cloned().collect();
    let Step::Done(results) = guest.resume(task, Resume::With(swapped)).unwrap() else { panic!("it waits") };
    guest.store().gc(None).unwrap();
    let numbers = results.iter().map(|result| {
        let Value::Extern(Some(object)) = result else { panic!("not an object") };
        *object.data(guest.store()).unwrap().unwrap().downcast_ref::<i32>().unwrap()
    });
    assert_eq!(numbers.collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn overlapping_tasks_keep_their_shadow_stacks_whatever_becomes_of_the_others() {
    for (flags, has_own_stacks) in
        [("", true), ("-DOWNS_ALL_MEMORY -DHAS_MALLOC", true), ("-DOWNS_ALL_MEMORY", false)]
    {
        let (mut guest, mut random) =
            (guest(stack_guest(flags), &Options::default()), SmallRng::seed_from_u64(1));
        let address = |guest: &mut Guest<()>| format!("{:?}", guest.start("stack_address", &[]).unwrap());
        let (before, mut was_blocked) = (address(&mut guest), false);
        for round in 0..6000 {
            let tasks: Vec<_> = guest.tasks().collect();
            let Some(&task) = tasks
                .get(random.random_range(0..=tasks.len()))
                .filter(|_| round > 3000 || random.random_ratio(4, 5))
            else {
                if round < 3000 && tasks.len() < 20 {
                    assert!(guest.start("work", &[round.into(), 3.into()]).is_ok() || !has_own_stacks);
                }
                continue;
            };
            let id = answer(&guest, task);
            was_blocked |= guest.is_blocked(task);
            match random.random_range(0..20) {
                0 => guest.discard(task).unwrap(),
                1 => _ = guest.resume(task, Resume::With(vec![Value::F32(0.0)])).unwrap_err(),
                _ if guest.is_blocked(task) => assert!(guest.resume(task, Resume::Again).is_err()),
                _ => {
                    let step = guest.resume(task, Resume::With(vec![id.into()])).unwrap();
                    assert!(!matches!(step, Step::Done(results) if results[0].i32() != Some(11 * id + 28)));
                }
            }
        }
        assert_eq!((guest.tasks().count(), address(&mut guest), was_blocked), (0, before, !has_own_stacks));
    }
}

#[test]
fn misuse_is_an_error_that_says_what_to_change() {
    let error = |module: &str, options| linked(module, &options, &imports()).err().unwrap().to_string();
    assert!(
        error(WAIT, Options { imports: Some(list(&[])), ..Options::default() })
            .contains("env.wait_for was not marked")
    );
    assert!(error("(memory 1)", Options::default()).contains("--export-memory"));
    assert!(Program::new(&ENGINE, b"\0asm\x01\0\0\0").err().unwrap().to_string().contains("not rewritten"));

    let twice = format!(
        r#"{WAIT} (func (export "run") (drop (call $wait (i32.const 0))) (drop (call $wait (i32.const 1))))"#
    );
    let mut guest = guest(twice, &Options { remove: list(&["run"]), ..Options::default() });
    assert!(format!("{:?}", guest.start("run", &[])).contains("--checks"));
    assert!(guest.set_countdown(1).unwrap_err().to_string().contains("--preempt"));
}

async fn yield_times(mut times: i32) {
    let poll = |context: &mut std::task::Context| {
        times -= 1;
        context.waker().wake_by_ref();
        if times < 0 { Poll::Ready(()) } else { Poll::Pending }
    };
    std::future::poll_fn(poll).await
}

#[test]
fn futures_overlap_nest_fail_and_are_dropped() {
    for (flags, calls) in [("", 500), ("-DOWNS_ALL_MEMORY", 50), ("-DOWNS_ALL_MEMORY", 2000)] {
        let mut imports = imports();
        imports.awaited("env", "wait_for", move |guest, arguments| async move {
            let id = arguments[0].i32().unwrap();
            yield_times(id % 5).await;
            if id % 10 == 3 && calls < 1000 {
                assert_eq!(guest.call("work", &[1000.into(), 1.into()]).await?[0].i32(), Some(9028));
            }
            if id % 10 == 7 { Err(format_err!("refused")) } else { Ok(arguments) }
        });
        let guest = AsyncGuest::new(linked(stack_guest(flags), &Options::default(), &imports).unwrap());
        assert!(guest.call("work", &[4.into(), 1.into()]).now_or_never().is_none());

        let call =
            async |id: i32| guest.call("work", &[id.into(), 2.into()]).await.map(|results| results[0].i32());
        for (id, result) in (0..).zip(block_on(join_all((0..calls).map(call)))) {
            assert_eq!(
                result.map_err(|error| error.to_string()),
                if id % 10 == 7 { Err("refused".into()) } else { Ok(Some(10 * id + 28)) }
            );
        }
        assert_eq!(guest.with(|guest| guest.tasks().count()), 0);
    }
}

#[test]
fn calls_run_on_several_threads() {
    let mut imports = imports();
    imports.awaited("env", "wait_for", |_, arguments| yield_times(1).map(|()| Ok(arguments)));
    let guest = AsyncGuest::new(linked(stack_guest(""), &Options::default(), &imports).unwrap());
    let threads = [1, 2, 3, 4].map(|id| {
        let guest = guest.clone();
        let call = async move { guest.call("work", &[id.into(), 1000.into()]).await.unwrap()[0].i32() };
        std::thread::spawn(|| block_on(call))
    });
    assert_eq!(threads.map(|thread| thread.join().unwrap()), [1036, 2044, 3052, 4060].map(Some));
}

#[test]
fn time_slices_are_fair() {
    // Each call counts to 100,000, and returns how far the other had got.
    let module = r#"(memory 1) (func (export "count") (param $at i32) (result i32)
        (loop (i32.store (local.get $at) (i32.add (i32.load (local.get $at)) (i32.const 1)))
              (br_if 0 (i32.lt_u (i32.load (local.get $at)) (i32.const 100000))))
        (i32.load (i32.xor (local.get $at) (i32.const 4))))"#;
    let guest = AsyncGuest::new(guest(module, &Options { preempt: true, ..Options::default() }));
    guest.set_time_slice(100).unwrap();
    let results = block_on(join_all(
        [0, 4].map(async |at| guest.call("count", &[Value::I32(at)]).await.unwrap()[0].i32()),
    ));
    assert!(results.iter().all(|&other| other >= Some(99_800)), "{results:?}");
}

#[test]
fn a_hundred_thousand_tasks() {
    let mut guest = guest(stack_guest(""), &Options::default());
    let tasks: Vec<_> =
        (0..100_000).map(|id| (id, suspend(&mut guest, "work", &[id.into(), 1.into()]))).collect();
    assert!(tasks.into_iter().rev().all(|(id, task)| finish(&mut guest, task) == 9 * id + 28));
}

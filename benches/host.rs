//! The wasmtime host beside wasmtime's own fibers, and snapshots beside a plain copy.

use std::future::poll_fn;
use std::task::{Context, Poll, Waker};
use std::time::Instant;

use wasm_asyncify::Options;
use wasm_asyncify::host::wasmtime::{Config, Engine, Linker, Module, Result, Store, format_err};
use wasm_asyncify::host::{AsyncGuest, Guest, Imports, Program, Resume, Snapshot, Step, Value};

/// Waits `rounds` times under `depth` frames.
const GUEST: &str = r#"(import "env" "wait" (func $wait)) (memory (export "memory") 1)
    (func $run (export "run") (param $depth i32) (param $rounds i32) (result i32)
      (if (local.get $depth)
        (then (return (i32.add (call $run (i32.sub (local.get $depth) (i32.const 1)) (local.get $rounds)) (local.get $depth)))))
      (loop (call $wait) (br_if 0 (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
      (i32.const 0))"#;
const ROUNDS: i32 = 200_000;

fn timed<R>(action: impl FnOnce() -> R) -> (R, f64) {
    let start = Instant::now();
    (action(), start.elapsed().as_secs_f64())
}

fn resident_bytes() -> Result<f64> {
    let pages = std::fs::read_to_string("/proc/self/statm")?.split(' ').nth(1).map(str::parse::<f64>);
    Ok(pages.ok_or_else(|| format_err!("no resident size"))?? * 4096.0)
}

async fn yield_once() {
    let mut polls = 0;
    poll_fn(|_| if std::mem::replace(&mut polls, 1) == 0 { Poll::Pending } else { Poll::Ready(()) }).await
}

fn spin<F: Future>(future: F) -> F::Output {
    let mut future = std::pin::pin!(future);
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return output;
        }
    }
}

fn tasks(engine: &Engine, program: &Program, imports: &Imports<()>) -> Result<()> {
    let plain = Module::new(engine, wat::parse_str(GUEST)?)?;
    let mut linker = Linker::new(engine);
    linker.func_wrap_async("env", "wait", |_, ()| Box::new(yield_once()))?;
    // A store has one fiber at a time, so each task needs a store and an instance.
    let on_fiber = |depth: i32, rounds: i32| {
        let mut store = Store::new(engine, ());
        let run = spin(linker.instantiate_async(&mut store, &plain))?
            .get_typed_func::<_, i32>(&mut store, "run")?;
        Result::<_>::Ok(Box::pin(async move { run.call_async(&mut store, (depth, rounds)).await }))
    };

    let mut guest = Guest::new(Store::new(engine, ()), program, imports)?;
    let before = resident_bytes()?;
    (0..100_000).try_for_each(|_| guest.start("run", &[10.into(), 1.into()]).map(drop))?;
    let (ours, before) = ((resident_bytes()? - before) / 100_000.0, resident_bytes()?);
    // More would run out of memory mappings.
    let mut fibers = (0..5000).map(|_| on_fiber(10, 1)).collect::<Result<Vec<_>>>()?;
    assert!(
        fibers
            .iter_mut()
            .all(|fiber| fiber.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending())
    );
    println!(
        "bytes a task, 10 frames deep: {ours:.0}, against {:.0} with fibers",
        (resident_bytes()? - before) / 5000.0
    );

    for depth in [1, 10, 100] {
        let arguments = [Value::I32(depth - 1), Value::I32(ROUNDS)];
        let mut guest = Guest::new(Store::new(engine, ()), program, imports)?;
        let by_hand = timed(|| {
            let mut step = guest.start("run", &arguments)?;
            while let Step::Suspended(task) = step {
                step = guest.resume(task, Resume::With(Vec::new()))?;
            }
            Result::<_>::Ok(())
        });
        let (guest, fiber) = (AsyncGuest::new(guest), on_fiber(depth - 1, ROUNDS)?);
        let (future, fiber) = (timed(|| spin(guest.call("run", &arguments))), timed(|| spin(fiber)));
        by_hand.0.and(future.0).and(fiber.0)?;
        let [by_hand, future, fiber] =
            [by_hand.1, future.1, fiber.1].map(|seconds| seconds * 1e9 / f64::from(ROUNDS));
        println!(
            "ns a switch at depth {depth}: {by_hand:.0} by hand, {future:.0} as a future, against {fiber:.0} with fibers"
        );
    }
    Ok(())
}

fn snapshots(engine: &Engine, wasm: &[u8], program: &Program, imports: &Imports<()>) -> Result<()> {
    for megabytes in [16, 1024] {
        let mut guest = Guest::new(Store::new(engine, ()), program, imports)?;
        guest.start("run", &[10.into(), 1.into()])?;
        let memory =
            guest.instance().get_memory(guest.store(), "memory").ok_or_else(|| format_err!("no memory"))?;
        memory.grow(guest.store(), megabytes * 16 - 1)?;
        // Like a heap: no page is empty, and small numbers alternate with addresses.
        for (index, word) in (0u32..).zip(memory.data_mut(guest.store()).as_chunks_mut().0) {
            *word = if index % 2 == 0 {
                index % 7
            } else {
                index * 4 + (index.wrapping_mul(0x9e37_79b9) >> 26) * 16
            }
            .to_le_bytes();
        }
        let (_, copy) = timed(|| std::hint::black_box(memory.data(guest.store()).to_vec()));
        let (snapshot, capture) = timed(|| guest.snapshot());
        let (bytes, encode) = timed(|| snapshot?.to_bytes());
        let bytes = bytes?;
        let (snapshot, decode) = timed(|| Snapshot::from_bytes(&bytes, wasm));
        let (restored, restore) =
            timed(|| Guest::restore(Store::new(engine, ()), program, imports, &snapshot?));
        restored?;
        let [copy, capture, encode, decode, restore] =
            [copy, capture, encode, decode, restore].map(|seconds| megabytes as f64 / seconds);
        println!(
            "MB/s at {megabytes} MB: copy {copy:.0}, snapshot {capture:.0}, restore {restore:.0}, to bytes {encode:.0}, \
             from bytes {decode:.0}; the file has {} MB",
            bytes.len() >> 20
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let engine = Engine::new(Config::new().wasm_gc(true).wasm_exceptions(true))?;
    let wasm =
        wasm_asyncify::rewrite(GUEST.as_bytes(), &Options { snapshots: true, ..Options::default() })?.wasm;
    let (program, mut imports) = (Program::new(&engine, &wasm)?, Imports::new(Linker::new(&engine)));
    imports.awaited("env", "wait", async |_, _| {
        yield_once().await;
        Ok(Vec::new())
    });
    tasks(&engine, &program, &imports)?;
    snapshots(&engine, &wasm, &program, &imports)
}

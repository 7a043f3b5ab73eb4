//! Three calls of one instance wait at the same time, on one thread and with no fibers.
//!
//!     cargo run --example async_host --features host

use std::time::Duration;

use futures::channel::oneshot;
use wasm_asyncify::host::wasmtime::{Engine, Linker, Result, Store};
use wasm_asyncify::host::{AsyncGuest, Guest, Imports, Program, Value};

/// To the guest, `sleep` blocks.
const GUEST: &str = r#"(module
    (import "env" "sleep" (func $sleep (param i32)))
    (import "env" "report" (func $report (param i32)))
    (func (export "nap") (param $milliseconds i32) (result i32)
      (call $sleep (local.get $milliseconds))
      (call $report (local.get $milliseconds))
      (i32.mul (local.get $milliseconds) (i32.const 2))))"#;

/// Any executor's timer would do.
async fn sleep(time: Duration) -> Result<()> {
    let (wake, woken) = oneshot::channel();
    std::thread::spawn(move || {
        std::thread::sleep(time);
        wake.send(())
    });
    Ok(woken.await?)
}

fn main() -> Result<()> {
    let engine = Engine::default();
    let program =
        Program::new(&engine, &wasm_asyncify::rewrite(GUEST.as_bytes(), &Default::default())?.wasm)?;

    let mut linker = Linker::new(&engine);
    linker.func_wrap("env", "report", |milliseconds: i32| println!("woke after {milliseconds} ms"))?;
    let mut imports = Imports::new(linker);
    imports.awaited("env", "sleep", |_, arguments| async move {
        sleep(Duration::from_millis(arguments[0].i32().unwrap_or(0) as u64)).await?;
        Ok(Vec::new())
    });

    let guest = AsyncGuest::new(Guest::new(Store::new(&engine, ()), &program, &imports)?);
    let naps = [300, 100, 200].map(async |milliseconds| guest.call("nap", &[Value::I32(milliseconds)]).await);
    println!("{:?}", futures::executor::block_on(futures::future::try_join_all(naps))?);
    Ok(())
}

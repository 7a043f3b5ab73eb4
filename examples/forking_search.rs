//! Solves the eight queens with a guest that never backtracks: at each choice, the host forks it.
//!
//!     cargo run --example forking_search --features host

use wasm_asyncify::Options;
use wasm_asyncify::host::wasmtime::{Engine, Linker, Result, Store, ensure};
use wasm_asyncify::host::{Guest, Imports, Program, Resume, Step, Value};

/// Asks for each row's column, and returns 0 as soon as two queens attack each other.
const GUEST: &str = r#"(module
    (import "env" "choose" (func $choose (result i32)))
    (memory 1)
    ;; Marks a column or a diagonal, and returns whether it was taken already.
    (func $take (param $line i32) (result i32)
      (i32.load8_u (local.get $line))
      (i32.store8 (local.get $line) (i32.const 1)))
    (func (export "place") (result i32) (local $row i32) (local $column i32)
      (loop $rows
        (local.set $column (call $choose))
        (if (i32.or (call $take (local.get $column))
              (i32.or (call $take (i32.add (i32.const 8) (i32.add (local.get $column) (local.get $row))))
                      (call $take (i32.add (i32.const 32) (i32.sub (local.get $column) (local.get $row))))))
          (then (return (i32.const 0))))
        (br_if $rows (i32.lt_u (local.tee $row (i32.add (local.get $row) (i32.const 1))) (i32.const 8))))
      (i32.const 1)))"#;

fn main() -> Result<()> {
    let engine = Engine::default();
    let wasm =
        wasm_asyncify::rewrite(GUEST.as_bytes(), &Options { snapshots: true, ..Options::default() })?.wasm;
    let program = Program::new(&engine, &wasm)?;
    let mut imports = Imports::new(Linker::new(&engine));
    imports.suspending("env", "choose");

    let mut first = Guest::new(Store::new(&engine, ()), &program, &imports)?;
    let step = first.start("place", &[])?;
    let (mut open, mut solutions) = (vec![(first, step, Vec::new())], Vec::new());
    while let Some((mut guest, step, columns)) = open.pop() {
        match step {
            Step::Done(results) => solutions.extend((results[0].i32() == Some(1)).then_some(columns)),
            Step::Suspended(task) => {
                for column in 0..8 {
                    let mut fork = guest.fork(Store::new(&engine, ()))?;
                    let step = fork.resume(task, Resume::With(vec![Value::I32(column)]))?;
                    open.push((fork, step, [&columns[..], &[column]].concat()));
                }
            }
        }
    }
    println!("{} solutions, such as {:?}", solutions.len(), solutions.first());
    ensure!(solutions.len() == 92, "there are 92");
    Ok(())
}

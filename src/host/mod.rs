//! Runs rewritten modules on wasmtime, with no fibers: a suspended call is a few bytes of data.
//!
//! A [`Guest`] is driven by hand. An [`AsyncGuest`] turns its calls into futures, for any executor.
//! A [`Snapshot`] holds a guest with its suspended calls, to be resumed in any process or engine.
//!
//! ```
//! use wasm_asyncify::host::{Guest, Imports, Program, Resume, Step, Value, wasmtime};
//!
//! let module = r#"(module
//!     (import "env" "ask" (func $ask (result i32)))
//!     (func (export "double") (result i32) (i32.mul (call $ask) (i32.const 2))))"#;
//! let wasm = wasm_asyncify::rewrite(module.as_bytes(), &Default::default())?.wasm;
//!
//! let engine = wasmtime::Engine::default();
//! let mut imports = Imports::new(wasmtime::Linker::new(&engine));
//! imports.suspending("env", "ask");
//! let mut guest = Guest::new(wasmtime::Store::new(&engine, ()), &Program::new(&engine, &wasm)?, &imports)?;
//!
//! let Step::Suspended(task) = guest.start("double", &[])? else { unreachable!() };
//! let Step::Done(results) = guest.resume(task, Resume::With(vec![Value::I32(21)]))? else { unreachable!() };
//! assert_eq!(results[0].i32(), Some(42));
//! # wasmtime::error::Ok(())
//! ```

mod failure;
mod futures;
mod guest;
mod imports;
mod program;
mod snapshot;
mod stacks;
mod switch;
mod value;
mod window;

pub use futures::AsyncGuest;
pub use guest::{Guest, Resume, Step, Task, Waiting};
pub use imports::Imports;
pub use program::Program;
pub use snapshot::{SavedTask, Snapshot};
pub use value::Value;
pub use wasmtime;

/// What can go wrong here, other than in wasmtime. It comes inside a [`wasmtime::Error`].
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum HostError {
    /// The module has to be rewritten with other options.
    #[error("{0}")]
    Unsuitable(String),
    /// The task has ended, or belongs to another guest.
    #[error("there is no such task")]
    NoSuchTask,
    /// Calls share the shadow stack, and this one has to wait. Nothing has changed.
    #[error("the shadow stack is in use: a newer task has to end first")]
    Blocked,
    /// The guest threw an exception and did not catch it.
    #[error("the guest threw an exception")]
    Exception(wasmtime::OwnedRooted<wasmtime::ExnRef>),
    /// The guest holds the named thing, which no snapshot can.
    #[error("cannot take a snapshot: there is {0}")]
    CannotSave(String),
    /// A snapshot is not what it should be.
    #[error("invalid snapshot: {0}")]
    InvalidSnapshot(String),
}

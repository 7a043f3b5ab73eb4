//! The half of a suspension that happens inside an import.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::Poll;

use wasmtime::error::Context;
use wasmtime::{
    AsContextMut, Caller, ExnRef, Func, FuncType, OwnedRooted, Result, Val, ValType, bail, ensure,
};

use super::Value;
use super::imports::Polled;
use super::window::Window;

pub(super) const LEFT_OUT: &str =
    "a function on the stack was not instrumented: rewrite with --checks to find it";

/// What the function for pause points is called. No import can be, since those have a dot.
pub(super) const PAUSE_NAME: &str = "";

/// How a suspended import ends.
pub(super) enum Outcome {
    Return(Vec<Value>),
    Throw(OwnedRooted<ExnRef>),
    Trap(wasmtime::Error),
    /// It is called anew.
    Repeat,
}

#[derive(Default)]
pub(super) enum Phase {
    /// No task is running. Guest code may be, such as a start function.
    #[default]
    Idle,
    Running,
    /// From the import with this rank, which had these arguments.
    Unwinding(usize, Vec<Value>),
    Rewinding(usize, Outcome),
}

/// What a guest and its imports share. The window is there as soon as the instance is.
#[derive(Default)]
pub(super) struct Switch {
    window: Option<Window>,
    pub phase: Phase,
    /// Those of the running task.
    pub frames: Vec<u8>,
}

#[derive(Clone, Default)]
pub(super) struct SharedSwitch(Arc<Mutex<Switch>>);

impl Switch {
    pub fn attach(&mut self, window: Window) {
        self.window = Some(window);
    }

    pub fn parts(&mut self) -> Result<(&mut Window, &mut Vec<u8>)> {
        Ok((self.window.as_mut().context("the guest is still being instantiated")?, &mut self.frames))
    }
}

impl SharedSwitch {
    /// It is never held while guest code runs, other than the control functions.
    pub fn lock(&self) -> MutexGuard<'_, Switch> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the import with this rank. Without a function it suspends whenever a task is running.
    pub fn import<T>(
        &self,
        store: impl AsContextMut<Data = T>,
        ty: FuncType,
        name: &str,
        rank: usize,
        function: Option<Polled<T>>,
    ) -> Func {
        let (switch, name, types) = (self.clone(), name.to_owned(), ty.results().collect::<Vec<_>>());
        Func::new(store, ty, move |mut caller, arguments, results| {
            let values = match switch.call(&mut caller, rank, arguments, function.as_ref(), &name)? {
                Poll::Ready(values) => values,
                Poll::Pending => {
                    return junk(&mut caller, &types, results)
                        .with_context(|| format!("{name} cannot suspend"));
                }
            };
            ensure!(
                values.len() == results.len(),
                "{name} has {} results, and was given {}",
                results.len(),
                values.len()
            );
            results.iter_mut().zip(values).for_each(|(result, value)| *result = value.lend(&mut caller));
            Ok(())
        })
    }

    fn call<T>(
        &self,
        caller: &mut Caller<T>,
        rank: usize,
        arguments: &[Val],
        function: Option<&Polled<T>>,
        name: &str,
    ) -> Result<Poll<Vec<Value>>> {
        let mut switch = self.lock();
        if let Phase::Unwinding(..) | Phase::Rewinding(..) = switch.phase {
            let is_rewinding = matches!(switch.phase, Phase::Rewinding(expected, _) if expected == rank);
            let (window, frames) = switch.parts()?;
            if window.slide(&mut *caller, frames, is_rewinding)? {
                return Ok(Poll::Pending);
            }
            ensure!(is_rewinding, LEFT_OUT);
            window.close(&mut *caller, frames)?;
            match std::mem::replace(&mut switch.phase, Phase::Running) {
                Phase::Rewinding(_, Outcome::Return(values)) => return Ok(Poll::Ready(values)),
                Phase::Rewinding(_, Outcome::Trap(error)) => return Err(error),
                Phase::Rewinding(_, Outcome::Throw(exception)) => {
                    let exception = exception.to_rooted(&mut *caller);
                    return caller.as_context_mut().throw(exception);
                }
                _ => {}
            }
        }

        let arguments = Value::hold(&mut *caller, arguments)?;
        if let Some(function) = function {
            drop(switch);
            if let Poll::Ready(values) = function(caller, &arguments)? {
                return Ok(Poll::Ready(values));
            }
            switch = self.lock();
        }
        match switch.phase {
            Phase::Running => switch.phase = Phase::Unwinding(rank, arguments),
            // A pause point outside any task.
            _ if name == PAUSE_NAME => return Ok(Poll::Ready(Vec::new())),
            _ => bail!("{name} has to wait, but was not called from a task"),
        }
        switch.parts()?.0.start_unwind(caller, rank).map(|()| Poll::Pending)
    }
}

/// What an import returns while it unwinds.
fn junk<T>(caller: &mut Caller<T>, types: &[ValType], results: &mut [Val]) -> Result<()> {
    for (result, ty) in results.iter_mut().zip(types) {
        *result = match ty.default_value() {
            Some(value) => value,
            None if ty.as_ref().is_some_and(|ty| ty.heap_type().is_extern()) => {
                wasmtime::ExternRef::new(&mut *caller, ())?.into()
            }
            None => bail!("its result must be nullable"),
        };
    }
    Ok(())
}

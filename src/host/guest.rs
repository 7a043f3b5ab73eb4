//! An instance and its tasks, driven by hand.

use std::collections::BTreeMap;

use wasmtime::error::Context;
use wasmtime::{
    Error, ExnRef, ExnRefPre, Func, FuncType, Global, Instance, OwnedRooted, Result, RootScope, Store, Tag,
    Val, ensure,
};

use super::stacks::{MAIN, Stacks};
use super::switch::{LEFT_OUT, Outcome, PAUSE_NAME, Phase, SharedSwitch};
use super::window::{AnyMemory, Window};
use super::{HostError, Imports, Program, Value};
use crate::abi;

/// A suspended call. It names the same call in a fork of its guest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task(pub(super) u64);

/// How far a call has got.
#[derive(Debug)]
pub enum Step {
    /// It has returned these.
    Done(Vec<Value>),
    /// It waits. [`Guest::waiting`] says for what.
    Suspended(Task),
}

/// What a task waits for.
#[derive(Debug)]
pub enum Waiting<'a> {
    /// The result of an import.
    Import {
        /// As `module.name`.
        name: &'a str,
        /// What it was called with.
        arguments: &'a [Value],
    },
    /// Only its turn: it is at a pause point, or has not started. Resume it with [`Resume::Again`].
    Turn,
}

/// How to go on with a task.
#[derive(Debug)]
pub enum Resume {
    /// The import returns these.
    With(Vec<Value>),
    /// The import throws this.
    Throw(OwnedRooted<ExnRef>),
    /// The import throws an exception that only `catch_all` can catch, so that cleanups run. If that
    /// leaves the guest, this error is the result.
    Fail(Error),
    /// The import is called again. A task that waits for its turn just goes on.
    Again,
}

pub(super) struct Call {
    /// An index into the program's exports.
    pub export: usize,
    pub arguments: Box<[Value]>,
    /// The rank of the import that it is suspended in, and its arguments. `None` if it has not started.
    pub import: Option<(usize, Vec<Value>)>,
    pub frames: Vec<u8>,
    pub stack: usize,
    /// The tag of the exception that stands for an error, and that error.
    pub failure: Option<Box<(Tag, Error)>>,
}

/// An instance of a rewritten module, with its store and its suspended calls.
pub struct Guest<T: 'static> {
    pub(super) store: Store<T>,
    pub(super) instance: Instance,
    pub(super) program: Program,
    pub(super) imports: Imports<T>,
    pub(super) switch: SharedSwitch,
    pub(super) calls: BTreeMap<Task, Call>,
    pub(super) stacks: Option<Stacks>,
    pub(super) next_task: u64,
    /// How many tasks are at pause points, and so may be inside `malloc`.
    pub(super) paused: usize,
    exports: Vec<Func>,
    counter: Option<Global>,
    pub(super) failure_tag: Option<(Tag, ExnRefPre)>,
}

impl<T> Guest<T> {
    /// Instantiates `program`.
    pub fn new(mut store: Store<T>, program: &Program, imports: &Imports<T>) -> Result<Guest<T>> {
        let switch = SharedSwitch::default();
        let externs = imports.link(&mut store, program, &switch)?;
        let (module, description) = (program.module(), &program.0.description);
        let instance = Instance::new(&mut store, module, &externs)?;

        let memory = match &description.memory[..] {
            [export] => instance.get_export(&mut store, export),
            names => module
                .imports()
                .zip(externs)
                .find(|(import, _)| names == [import.module(), import.name()])
                .map(|(_, memory)| memory),
        };
        let hidden =
            || HostError::Unsuitable("the memory is not exported: rewrite with --export-memory".into());
        switch.lock().attach(Window::new(
            &mut store,
            instance,
            AnyMemory::new(memory).ok_or_else(hidden)?,
            description.pointer as usize,
        )?);
        if let Some(table) = instance.get_table(&mut store, abi::PAUSE_TABLE) {
            let ty = FuncType::new(store.engine(), [], []);
            let pause = switch.import(&mut store, ty, PAUSE_NAME, program.pause_rank(), None);
            table.set(&mut store, 0, pause.into())?;
        }
        let exports = instance.exports(&mut store).filter_map(wasmtime::Export::into_func).collect();
        Ok(Guest {
            counter: instance.get_global(&mut store, abi::COUNTER),
            store,
            instance,
            program: program.clone(),
            imports: imports.clone(),
            switch,
            calls: BTreeMap::new(),
            stacks: description.stack.map(|stack| Stacks::new(stack, Vec::new())),
            next_task: 0,
            paused: 0,
            exports,
            failure_tag: None,
        })
    }

    /// The store, for its data and for the instance's memories, tables and globals.
    pub fn store(&mut self) -> &mut Store<T> {
        &mut self.store
    }

    /// The instance. Calls that may suspend have to go through [`start`](Self::start).
    pub fn instance(&self) -> Instance {
        self.instance
    }

    /// The suspended calls, oldest first.
    pub fn tasks(&self) -> impl Iterator<Item = Task> {
        self.calls.keys().copied()
    }

    /// What a task waits for.
    pub fn waiting(&self, task: Task) -> Result<Waiting<'_>> {
        let import = self.call(task)?.import.as_ref();
        let import =
            import.and_then(|(rank, arguments)| Some((self.program.0.suspenders.get(*rank)?, arguments)));
        Ok(import
            .map_or(Waiting::Turn, |(import, arguments)| Waiting::Import { name: &import.name, arguments }))
    }

    /// A task's saved frames, for [`Backtraces`](crate::backtrace::Backtraces).
    pub fn frames(&self, task: Task) -> Result<&[u8]> {
        Ok(&self.call(task)?.frames)
    }

    /// Makes whichever task is running suspend after this many pause points, or never for 0.
    /// Returns how many were left.
    pub fn set_countdown(&mut self, points: u64) -> Result<u64> {
        let missing =
            || HostError::Unsuitable("the module has no pause points: rewrite with --preempt".into());
        let counter = self.counter.ok_or_else(missing)?;
        let left = counter.get(&mut self.store).i64().unwrap_or(0).max(0);
        counter.set(&mut self.store, Val::I64(points.min(i64::MAX as u64) as i64)).map(|()| left as u64)
    }

    /// Calls an export, until it returns or suspends.
    ///
    /// In a C or Rust guest that can give no more calls a shadow stack, this is [`HostError::Blocked`].
    pub fn start(&mut self, export: &str, arguments: &[Value]) -> Result<Step> {
        let task = self.create(export, arguments)?;
        self.resume(task, Resume::Again).inspect_err(|_| _ = self.calls.remove(&task))
    }

    pub(super) fn create(&mut self, export: &str, arguments: &[Value]) -> Result<Task> {
        let export = *self
            .program
            .0
            .export_indices
            .get(export)
            .with_context(|| format!("no function is exported as {export:?}"))?;
        let call = Call {
            export,
            arguments: arguments.into(),
            import: None,
            frames: Vec::new(),
            stack: MAIN,
            failure: None,
        };
        self.next_task += 1;
        self.calls.insert(Task(self.next_task), call);
        Ok(Task(self.next_task))
    }

    fn call(&self, task: Task) -> Result<&Call> {
        Ok(self.calls.get(&task).ok_or(HostError::NoSuchTask)?)
    }

    /// Whether [`resume`](Self::resume) would be [`HostError::Blocked`] by a newer task on its shadow stack.
    pub fn is_blocked(&self, task: Task) -> bool {
        let started = self.calls.get(&task).filter(|call| call.import.is_some()).zip(self.stacks.as_ref());
        started.is_some_and(|(call, stacks)| {
            stacks.all[call.stack].tasks.last().is_some_and(|last| last.0 != task)
        })
    }

    /// Goes on with a task, until it returns or suspends again. After an error it is gone.
    pub fn resume(&mut self, task: Task, how: Resume) -> Result<Step> {
        let has_started = self.call(task)?.import.is_some();
        ensure!(!self.is_blocked(task), HostError::Blocked);
        let stack = if has_started { None } else { Some(self.find_stack(task)?) };
        let mut call = self.calls.remove(&task).ok_or(HostError::NoSuchTask)?;
        call.stack = stack.unwrap_or(call.stack);
        self.paused -= usize::from(self.is_at_pause_point(&call));

        let result = self.run(task, &mut call, how);
        if let Ok(None) = result {
            let is_paused = self.is_at_pause_point(&call);
            self.paused += usize::from(is_paused);
            // Only a leaf function, which calls no import, has variables below the stack pointer.
            let is_parked = call.stack == MAIN && !is_paused;
            self.calls.insert(task, call);
            self.park_stack_pointer(is_parked)?;
            return Ok(Step::Suspended(task));
        }
        let was_alone = call.stack == MAIN && result.is_ok();
        let result = result.map_err(|error| self.explain(error, &mut call));
        self.end(task, call, has_started || result.is_err(), was_alone)?;
        Ok(Step::Done(result?.unwrap_or_default()))
    }

    /// Forgets a task and frees what it holds. Its cleanups do not run: [`Resume::Fail`] runs them.
    pub fn discard(&mut self, task: Task) -> Result<()> {
        let call = self.calls.remove(&task).ok_or(HostError::NoSuchTask)?;
        self.paused -= usize::from(self.is_at_pause_point(&call));
        if call.import.is_some() { self.end(task, call, true, false) } else { Ok(()) }
    }

    pub(super) fn is_at_pause_point(&self, call: &Call) -> bool {
        call.import.as_ref().is_some_and(|(rank, _)| *rank == self.program.pause_rank())
    }

    /// Returns the results, or `None` if the call has suspended.
    fn run(&mut self, task: Task, call: &mut Call, how: Resume) -> Result<Option<Vec<Value>>> {
        let outcome = match how {
            Resume::Again if !self.is_at_pause_point(call) => Outcome::Repeat,
            Resume::Again => Outcome::Return(Vec::new()),
            Resume::With(values) => Outcome::Return(values),
            Resume::Throw(exception) => Outcome::Throw(exception),
            Resume::Fail(error) => self.exception_for(error, call),
        };
        let mut switch = self.switch.lock();
        switch.frames = std::mem::take(&mut call.frames);
        switch.phase = Phase::Running;
        if let Some((rank, _)) = call.import.take() {
            let (window, frames) = switch.parts()?;
            let mut pointer = 0;
            if let Some(stacks) = &mut self.stacks {
                if stacks.all[MAIN].tasks.is_empty() {
                    stacks.all[MAIN].top = window.stack_pointer(&mut self.store, 0)?;
                }
                pointer = stacks.all[call.stack].tasks.last().map_or(0, |last| last.1);
            }
            window.start_rewind(&mut self.store, frames, pointer, rank)?;
            switch.phase = Phase::Rewinding(rank, outcome);
        }
        drop(switch);

        let mut scope = RootScope::new(&mut self.store);
        let arguments: Vec<_> = call.arguments.iter().map(|value| value.lend(&mut scope)).collect();
        let mut results = vec![Val::I32(0); self.program.0.exports[call.export].ty.results().len()];
        let result = self.exports[call.export].call(&mut scope, &arguments, &mut results);

        let mut switch = self.switch.lock();
        let phase = std::mem::take(&mut switch.phase);
        let (window, frames) = switch.parts()?;
        let pointer = if let Phase::Running = phase { 0 } else { window.close(&mut scope, frames)? };
        call.frames = std::mem::take(frames);
        result?;
        let Phase::Unwinding(rank, arguments) = phase else {
            ensure!(matches!(phase, Phase::Running), LEFT_OUT);
            // Rooting one result would make the others stale.
            Val::ensure_all_rooted(&mut scope, &mut results)?;
            return Value::hold(scope, &results).map(Some);
        };
        call.import = Some((rank, arguments));
        if let Some(last) = self.stacks.as_mut().and_then(|stacks| stacks.all[call.stack].tasks.last_mut()) {
            *last = (task, pointer);
        }
        Ok(None)
    }

    fn end(
        &mut self,
        task: Task,
        call: Call,
        may_hold_references: bool,
        may_keep_pointer: bool,
    ) -> Result<()> {
        if may_hold_references {
            self.switch.lock().parts()?.0.release(&mut self.store, call.frames)?;
        }
        let Some(stacks) = &mut self.stacks else { return Ok(()) };
        // Discarding a task on another stack must not bring back an old value.
        if stacks.all[MAIN].tasks.is_empty() && call.import.is_some() {
            stacks.all[MAIN].top = self.switch.lock().parts()?.0.stack_pointer(&mut self.store, 0)?;
        }
        stacks.remove(call.stack, task);
        let keeps_pointer = may_keep_pointer && stacks.all[MAIN].tasks.is_empty();
        self.park_stack_pointer(keeps_pointer)
    }
}

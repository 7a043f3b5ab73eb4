//! What a guest is linked with.

use std::collections::HashMap;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;

use wasmtime::{Caller, Extern, Linker, Result, Store};

use super::switch::SharedSwitch;
use super::{AsyncGuest, HostError, Program, Value};
use crate::description::import_name;

pub(super) type Polled<T> = Arc<dyn Fn(&mut Caller<T>, &[Value]) -> Result<Poll<Vec<Value>>> + Send + Sync>;
pub(super) type Awaited<T> = Arc<
    dyn Fn(AsyncGuest<T>, Vec<Value>) -> Pin<Box<dyn Future<Output = Result<Vec<Value>>> + Send>>
        + Send
        + Sync,
>;

pub(super) enum Import<T: 'static> {
    Polled(Polled<T>),
    Awaited(Awaited<T>),
}

/// A [`Linker`] for the imports that never suspend, and the functions for those that may.
///
/// An import of the first kind must not call an export that suspends.
pub struct Imports<T: 'static> {
    linker: Arc<Linker<T>>,
    /// By `module.name`.
    pub(super) suspending: HashMap<String, Arc<Import<T>>>,
}

impl<T> Clone for Imports<T> {
    fn clone(&self) -> Self {
        Imports { linker: self.linker.clone(), suspending: self.suspending.clone() }
    }
}

impl<T> Imports<T> {
    /// Starts with the imports that never suspend.
    pub fn new(linker: Linker<T>) -> Self {
        Imports { linker: Arc::new(linker), suspending: HashMap::new() }
    }

    /// Adds an import that always suspends its task, for whoever drives the [`Guest`](super::Guest) to answer.
    pub fn suspending(&mut self, module: &str, name: &str) -> &mut Self {
        self.polled(module, name, |_, _| Ok(Poll::Pending))
    }

    /// Adds an import that returns its results at once if it can, and otherwise suspends its task.
    pub fn polled(
        &mut self,
        module: &str,
        name: &str,
        function: impl Fn(&mut Caller<T>, &[Value]) -> Result<Poll<Vec<Value>>> + Send + Sync + 'static,
    ) -> &mut Self {
        self.suspending.insert(import_name(module, name), Arc::new(Import::Polled(Arc::new(function))));
        self
    }

    /// Adds an import that an [`AsyncGuest`] awaits. An error is thrown inside the guest.
    pub fn awaited<F: Future<Output = Result<Vec<Value>>> + Send + 'static>(
        &mut self,
        module: &str,
        name: &str,
        function: impl Fn(AsyncGuest<T>, Vec<Value>) -> F + Send + Sync + 'static,
    ) -> &mut Self {
        let function: Awaited<T> = Arc::new(move |guest, arguments| Box::pin(function(guest, arguments)));
        self.suspending.insert(import_name(module, name), Arc::new(Import::Awaited(function)));
        self
    }

    /// What `program` is instantiated with.
    pub(super) fn link(
        &self,
        store: &mut Store<T>,
        program: &Program,
        switch: &SharedSwitch,
    ) -> Result<Vec<Extern>> {
        let mut suspenders = program.0.suspenders.iter().enumerate().peekable();
        let each = program.module().imports().map(|wanted| {
            let name = import_name(wanted.module(), wanted.name());
            let suspender =
                suspenders.next_if(|(_, suspender)| suspender.name == name && wanted.ty().func().is_some());
            let Some(import) = self.suspending.get(&name) else {
                return self.linker.get(&mut *store, wanted.module(), wanted.name());
            };
            let unmarked =
                || HostError::Unsuitable(format!("{name} was not marked as suspending: add it to --imports"));
            let (rank, suspender) = suspender.ok_or_else(unmarked)?;
            let function =
                if let Import::Polled(function) = &**import { Some(function.clone()) } else { None };
            Ok(switch.import(&mut *store, suspender.ty.clone(), &name, rank, function).into())
        });
        each.collect()
    }
}

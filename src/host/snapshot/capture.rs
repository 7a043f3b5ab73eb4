//! Takes a snapshot.

use rustc_hash::FxHashMap;
use wasmtime::{Extern, Func, Result, Store, Table, TypedFunc, ensure};

use super::format::RUN_PAGES;
use super::manifest::{self, Manifest, argument_to_json};
use super::{PAGE, Snapshot};
use crate::abi::STATE_PREFIX;
use crate::description::State;
use crate::host::switch::PAUSE_NAME;
use crate::host::window::AnyMemory;
use crate::host::{Guest, HostError};

pub(super) fn is_zero(page: &[u8]) -> bool {
    static ZEROS: [u8; PAGE] = [0; PAGE];
    page == ZEROS
}

impl<T> Guest<T> {
    pub(super) fn state(&self) -> Result<State> {
        let missing = || {
            HostError::Unsuitable("the module hides its state: rewrite with --snapshots or --preempt".into())
        };
        let state = self.program.0.description.state.clone().ok_or_else(missing)?;
        ensure!(!state.is_blocked, HostError::CannotSave(state.blockers.concat()));
        Ok(state)
    }

    /// The exports for snapshots whose names go on with `kind`.
    pub(super) fn state_exports(&mut self, kind: &str) -> Vec<(String, Extern)> {
        let prefix = format!("{STATE_PREFIX}{kind}");
        let exports =
            self.instance.exports(&mut self.store).filter(|export| export.name().starts_with(&prefix));
        exports.map(|export| (export.name().to_owned(), export.into_extern())).collect()
    }

    pub(super) fn state_memories(&mut self) -> Vec<AnyMemory> {
        self.state_exports("memory_")
            .into_iter()
            .filter_map(|(_, memory)| AnyMemory::new(Some(memory)))
            .collect()
    }

    pub(super) fn state_function<P: wasmtime::WasmParams, R: wasmtime::WasmResults>(
        &mut self,
        name: &str,
    ) -> Result<TypedFunc<P, R>> {
        self.instance.get_typed_func(&mut self.store, &format!("{STATE_PREFIX}{name}"))
    }

    pub(super) fn all_functions(&mut self) -> Vec<Option<Func>> {
        let table = self.instance.get_table(&mut self.store, &format!("{STATE_PREFIX}functions"));
        table.map_or(Vec::new(), |table| functions_in(&mut self.store, table))
    }

    /// Copies everything in the guest, with its suspended calls. Its store's data is not included.
    ///
    /// If it holds something that cannot be saved, the error is [`HostError::CannotSave`].
    pub fn snapshot(&mut self) -> Result<Snapshot> {
        let state = self.state()?;
        let blocker = self.state_function::<(), u32>("blocker")?.call(&mut self.store, ())?;
        if let Some(name) = state.blockers.get(blocker as usize) {
            return Err(HostError::CannotSave(name.clone()).into());
        }
        let get = self.state_function::<u32, i64>("get")?;
        let words = (0..state.words as u32).map(|index| Ok(get.call(&mut self.store, index)?.to_string()));
        let manifest = Manifest { words: words.collect::<Result<_>>()?, ..Manifest::default() };

        let mut snapshot =
            Snapshot { module_hash: self.program.0.hash, manifest, frames: Vec::new(), runs: Vec::new() };
        self.capture_functions(&mut snapshot.manifest)?;
        self.capture_tasks(&mut snapshot)?;
        self.capture_memories(&mut snapshot)?;
        Ok(snapshot)
    }

    /// A copy of this guest in a new store, in which the same tasks are suspended.
    /// For many copies, take one [`snapshot`](Self::snapshot) and [`restore`](Self::restore) it.
    pub fn fork(&mut self, store: Store<T>) -> Result<Guest<T>> {
        let snapshot = self.snapshot()?;
        Guest::restore(store, &self.program, &self.imports, &snapshot)
    }

    fn capture_functions(&mut self, manifest: &mut Manifest) -> Result<()> {
        let all = self.all_functions().into_iter().zip(0..);
        let positions: FxHashMap<_, u32> = all
            .filter_map(|(function, position)| Some((function?.to_raw(&mut self.store), position)))
            .collect();
        let position = |store: &mut Store<T>, function: Option<Func>, export: &str| {
            let place = || export.trim_start_matches(STATE_PREFIX).replace('_', " ");
            let foreign =
                || HostError::CannotSave(format!("a function from outside the module in {}", place()));
            function
                .map(|function| positions.get(&function.to_raw(store)).copied().ok_or_else(foreign))
                .transpose()
        };
        for (name, export) in [self.state_exports("table_"), self.state_exports("global_")].concat() {
            let store = &mut self.store;
            if let Extern::Table(table) = export {
                let entries =
                    functions_in(store, table).into_iter().map(|function| position(store, function, &name));
                manifest.tables.insert(name.clone(), entries.collect::<Result<_, _>>()?);
            } else if let Extern::Global(global) = export {
                let function = global.get(&mut *store).funcref().flatten().copied();
                manifest.globals.insert(name.clone(), position(store, function, &name)?);
            }
        }
        Ok(())
    }

    fn capture_tasks(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        let program = &self.program.0;
        for (task, call) in &self.calls {
            let export = &program.exports[call.export];
            let is_lost = |ty: wasmtime::ValType| {
                ty.as_ref().is_some_and(|ty| !ty.is_nullable() || call.import.is_none())
            };
            ensure!(
                !export.ty.params().any(is_lost),
                HostError::CannotSave(format!("a reference passed to {:?}", export.name))
            );
            let name = |(rank, _): &(usize, _)| {
                program.suspenders.get(*rank).map_or(PAUSE_NAME, |import| &import.name).to_owned()
            };
            snapshot.manifest.tasks.push(manifest::Task {
                id: task.0,
                export: export.name.clone(),
                arguments: call.arguments.iter().map(argument_to_json).collect(),
                import: call.import.as_ref().map(name),
                import_arguments: call
                    .import
                    .iter()
                    .flat_map(|(_, arguments)| arguments)
                    .map(argument_to_json)
                    .collect(),
                frame_bytes: call.frames.len(),
            });
            snapshot.frames.extend(&call.frames);
        }
        for stack in self.stacks.iter().flat_map(|stacks| &stacks.all) {
            let tasks = stack.tasks.iter().map(|(task, pointer)| (task.0, *pointer)).collect();
            snapshot.manifest.stacks.push(manifest::Stack { top: stack.top, tasks });
        }
        snapshot.manifest.window = self.switch.lock().parts()?.0.address;
        Ok(())
    }

    fn capture_memories(&mut self, snapshot: &mut Snapshot) -> Result<()> {
        for (index, memory) in self.state_memories().iter().enumerate() {
            let size = memory.size(&self.store);
            let bytes = &*memory.bytes(&mut self.store, 0..size)?;
            snapshot.manifest.memories.push((size / PAGE) as u64);
            let parts: Vec<_> = bytes.chunks(RUN_PAGES * PAGE).zip((0..).step_by(RUN_PAGES)).collect();
            let runs = crate::parallel::try_map(&parts, |&(part, first): &(&[u8], usize)| {
                let used: Vec<_> =
                    (0..part.len() / PAGE).filter(|page| !is_zero(&part[page * PAGE..][..PAGE])).collect();
                let runs = used.chunk_by(|page, next| page + 1 == *next);
                wasmtime::error::Ok(
                    runs.map(|run| (first + run[0], part[run[0] * PAGE..][..run.len() * PAGE].to_vec()))
                        .collect::<Vec<_>>(),
                )
            })?;
            for (first, run) in runs.into_iter().flatten() {
                snapshot.manifest.runs.push((index, first as u64));
                snapshot.runs.push(run);
            }
        }
        Ok(())
    }
}

fn functions_in<T>(store: &mut Store<T>, table: Table) -> Vec<Option<Func>> {
    (0..table.size(&*store)).map(|slot| table.get(&mut *store, slot)?.as_func().flatten().copied()).collect()
}

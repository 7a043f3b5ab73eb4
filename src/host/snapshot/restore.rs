//! Puts a snapshot into a new instance.

use wasmtime::{Extern, FuncType, Ref, Result, Store, Val};

use super::capture::is_zero;
use super::manifest::argument_from_json;
use super::{PAGE, Snapshot, invalid};
use crate::host::guest::Call;
use crate::host::stacks::{MAIN, Stack, Stacks};
use crate::host::switch::PAUSE_NAME;
use crate::host::{Guest, Imports, Program, Task};

fn mismatch() -> wasmtime::Error {
    invalid("it does not fit the module")
}

impl<T> Guest<T> {
    /// Instantiates `program`, and replaces its state with a snapshot's. A start function runs first.
    pub fn restore(
        store: Store<T>,
        program: &Program,
        imports: &Imports<T>,
        snapshot: &Snapshot,
    ) -> Result<Guest<T>> {
        if snapshot.module_hash != program.0.hash {
            return Err(invalid("it was taken of another module"));
        }
        let mut guest = Guest::new(store, program, imports)?;
        if guest.state()?.words != snapshot.manifest.words.len() {
            return Err(mismatch());
        }
        let set = guest.state_function::<(u32, i64), ()>("set")?;
        for (index, word) in (0..).zip(&snapshot.manifest.words) {
            set.call(&mut guest.store, (index, word.parse().map_err(invalid)?))?;
        }
        guest.restore_functions(snapshot)?;
        guest.restore_memories(snapshot)?;
        guest.restore_tasks(snapshot)?;
        Ok(guest)
    }

    fn restore_functions(&mut self, snapshot: &Snapshot) -> Result<()> {
        let all = self.all_functions();
        let function = |position: &Option<u32>| {
            position.map_or(Ok(None), |position| all.get(position as usize).copied().ok_or_else(mismatch))
        };
        for (name, export) in [self.state_exports("table_"), self.state_exports("global_")].concat() {
            let store = &mut self.store;
            if let Extern::Table(table) = export {
                let entries = snapshot.manifest.tables.get(&name).ok_or_else(mismatch)?;
                let more = (entries.len() as u64).checked_sub(table.size(&*store)).ok_or_else(mismatch)?;
                if let (1.., Some(last)) = (more, entries.last()) {
                    table.grow(&mut *store, more, Ref::Func(function(last)?))?;
                }
                for (slot, entry) in (0..).zip(entries) {
                    table.set(&mut *store, slot, Ref::Func(function(entry)?))?;
                }
            } else if let Extern::Global(global) = export {
                global.set(
                    store,
                    Val::FuncRef(function(snapshot.manifest.globals.get(&name).ok_or_else(mismatch)?)?),
                )?;
            }
        }
        Ok(())
    }

    fn restore_memories(&mut self, snapshot: &Snapshot) -> Result<()> {
        let memories = self.state_memories();
        if memories.len() != snapshot.manifest.memories.len() {
            return Err(mismatch());
        }
        for (memory, &pages) in memories.iter().zip(&snapshot.manifest.memories) {
            let size = memory.size(&self.store);
            memory.grow(&mut self.store, pages.checked_sub((size / PAGE) as u64).ok_or_else(mismatch)?)?;
            // Only the data segments are there, so most pages are never written, and cost nothing.
            let initial = memory.bytes(&mut self.store, 0..size)?.chunks_mut(PAGE);
            initial.filter(|page| !is_zero(page)).for_each(|page| page.fill(0));
        }
        for (&(memory, first), run) in snapshot.manifest.runs.iter().zip(&snapshot.runs) {
            let start = first as usize * PAGE;
            memories[memory].bytes(&mut self.store, start..start + run.len())?.copy_from_slice(run);
        }
        Ok(())
    }

    fn restore_tasks(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (program, manifest) = (self.program.0.clone(), &snapshot.manifest);
        let values = |json: &[serde_json::Value], ty: &FuncType| -> Vec<_> {
            ty.params().enumerate().map(|(index, ty)| argument_from_json(json.get(index), &ty)).collect()
        };
        for (task, saved) in manifest.tasks.iter().zip(snapshot.tasks()) {
            let export = *program.export_indices.get(&task.export).ok_or_else(mismatch)?;
            let import = match task.import.as_deref() {
                None => None,
                Some(PAUSE_NAME) => Some((self.program.pause_rank(), Vec::new())),
                Some(name) => {
                    let rank = program
                        .suspenders
                        .iter()
                        .position(|import| import.name == name)
                        .ok_or_else(mismatch)?;
                    Some((rank, values(&task.import_arguments, &program.suspenders[rank].ty)))
                }
            };
            let arguments = values(&task.arguments, &program.exports[export].ty).into();
            let call =
                Call { export, arguments, import, frames: saved.frames.to_vec(), stack: MAIN, failure: None };
            self.paused += usize::from(self.is_at_pause_point(&call));
            self.calls.insert(Task(task.id), call);
            self.next_task = self.next_task.max(task.id.min(u64::MAX / 2));
        }

        let mut all = Vec::new();
        for (index, stack) in manifest.stacks.iter().enumerate() {
            for &(id, _) in &stack.tasks {
                self.calls.get_mut(&Task(id)).ok_or_else(mismatch)?.stack = index;
            }
            all.push(Stack {
                top: stack.top,
                tasks: stack.tasks.iter().map(|&(id, pointer)| (Task(id), pointer)).collect(),
            });
        }
        self.stacks = program.description.stack.map(|description| Stacks::new(description, all));
        self.switch.lock().parts()?.0.address = manifest.window;
        Ok(())
    }
}

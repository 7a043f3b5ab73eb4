//! Shares out the shadow stack, as the JavaScript runtime does. docs/abi.md gives the reasons.

use wasmtime::{Result, Store};

use super::window::{self, Window};
use super::{Guest, HostError, Task};
use crate::description;

/// LLVM lets a leaf function use 128 bytes below the stack pointer.
const RED_ZONE: u64 = 128;
/// The guest's own stack.
pub(super) const MAIN: usize = 0;

#[derive(Default)]
pub(super) struct Stack {
    pub top: u64,
    /// The calls on it with their stack pointers, oldest first. Only the last may run.
    pub tasks: Vec<(Task, u64)>,
}

impl Stack {
    /// The highest address that no call uses.
    pub fn free(&self) -> u64 {
        self.tasks.last().map_or(self.top, |&(_, pointer)| pointer.saturating_sub(RED_ZONE))
    }
}

pub(super) struct Stacks {
    pub description: description::Stack,
    pub all: Vec<Stack>,
    /// The task that could run again when the latest one ended.
    pub uncovered: Option<Task>,
    idle: Vec<usize>,
    turn: usize,
}

impl Stacks {
    pub fn new(description: description::Stack, mut all: Vec<Stack>) -> Stacks {
        all.resize_with(all.len().max(1), Stack::default);
        let idle = (1..all.len()).filter(|&stack| all[stack].tasks.is_empty()).collect();
        Stacks { description, all, uncovered: None, idle, turn: 0 }
    }

    /// Finds a new call a place, if there is one. `allocate` returns the address of so many bytes.
    pub fn assign(&mut self, allocate: impl FnOnce(u64) -> Option<u64>) -> Option<usize> {
        let description::Stack { size, most, shared, .. } = self.description;
        if let Some(stack) = self.all[MAIN].tasks.is_empty().then_some(MAIN).or_else(|| self.idle.pop()) {
            return Some(stack);
        }
        if let Some(start) = (self.all.len() as u64 <= most).then(|| allocate(size)).flatten() {
            self.all.push(Stack { top: start.saturating_add(size) & !15, tasks: Vec::new() });
            return Some(self.all.len() - 1);
        }
        let mut candidates = (1..=self.all.len()).map(|step| (self.turn + step) % self.all.len());
        self.turn =
            candidates.find(|&stack| self.all[stack].top.abs_diff(self.all[stack].free()) <= shared)?;
        Some(self.turn)
    }

    pub fn remove(&mut self, stack: usize, task: Task) {
        let tasks = &mut self.all[stack].tasks;
        if let Some(position) = tasks.iter().rposition(|entry| entry.0 == task) {
            tasks.remove(position);
        }
        self.uncovered = tasks.last().map(|last| last.0);
        self.idle.extend((stack != MAIN && tasks.is_empty()).then_some(stack));
    }
}

impl<T> Guest<T> {
    /// Gives a task that is about to start its place on a shadow stack, and points the guest at that.
    pub(super) fn find_stack(&mut self, task: Task) -> Result<usize> {
        let Guest { store, instance, switch, stacks, paused, .. } = self;
        // The lock is not held while `malloc` runs, since that may call an import.
        let (memory, is_placed) =
            switch.lock().parts().map(|(window, _)| (window.memory().clone(), window.address.is_some()))?;
        let malloc =
            |store: &mut Store<T>| (*paused == 0).then(|| instance.get_func(store, "malloc")).flatten();
        if !is_placed {
            let malloc = malloc(store);
            let address = Window::choose_address(&mut *store, &memory, malloc)?;
            switch.lock().parts()?.0.address = Some(address);
        }
        let Some(stacks) = stacks else { return Ok(MAIN) };
        let grow = stacks.description.grow.then_some(&memory);
        let allocate = |bytes| {
            let malloc = malloc(store);
            window::allocate(&mut *store, malloc, grow, bytes)
        };
        let stack = stacks.assign(allocate).ok_or(HostError::Blocked)?;

        let is_main_free = stacks.all[MAIN].tasks.is_empty();
        let pointer = switch
            .lock()
            .parts()?
            .0
            .stack_pointer(store, if is_main_free { 0 } else { stacks.all[stack].free() })?;
        if is_main_free {
            stacks.all[MAIN].top = pointer;
        }
        stacks.all[stack].tasks.push((task, pointer));
        Ok(stack)
    }

    /// Between calls, the stack pointer is where anyone can use it.
    pub(super) fn park_stack_pointer(&mut self, is_there: bool) -> Result<()> {
        let Some(stacks) = self.stacks.as_ref().filter(|_| !is_there) else { return Ok(()) };
        self.switch.lock().parts()?.0.stack_pointer(&mut self.store, stacks.all[MAIN].free()).map(drop)
    }
}

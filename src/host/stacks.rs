//! Shares out the shadow stack, as the JavaScript runtime does. docs/abi.md gives the reasons.

use super::Task;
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

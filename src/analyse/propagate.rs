//! Propagates "may suspend" from the places where an unwind starts to everything that calls them.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use super::{Class, Role, Summary};
use crate::Options;
use crate::ir::Callee;

/// Why a function or a class of indirect calls may suspend.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reason {
    Import,
    /// It starts an unwind or stops a rewind.
    Runtime,
    /// It has pause points.
    Preempted,
    /// The user listed it.
    Listed,
    /// It may reach a function from outside the module.
    Open,
    /// It may reach this, which is one step nearer to the start of an unwind.
    Reaches(Callee),
}

pub(super) struct Graph<'a> {
    pub summaries: &'a [Summary],
    pub classes: &'a BTreeMap<Callee, Class>,
    pub roles: &'a [Role],
    pub listed: &'a [bool],
    pub options: &'a Options,
}

impl Graph<'_> {
    /// Everything that may suspend. The search is breadth first, so the reasons form shortest chains.
    pub fn propagate(&self, preempted: impl Fn(u32) -> bool) -> FxHashMap<Callee, Reason> {
        let role = |function: u32| self.roles[function as usize];
        let is_top = |callee| matches!(callee, Callee::Direct(function) if role(function) == Role::Top);
        let mut search = Search::default();
        search
            .follow_calls(self.summaries, |caller, callee| role(caller) == Role::Ordinary && !is_top(callee));
        if !self.options.ignore_indirect {
            search.follow_classes(self.classes);
        }
        let functions = || (0..).zip(self.roles);
        for (function, role) in functions() {
            match role {
                Role::SuspendingImport => search.reach(Callee::Direct(function), Reason::Import),
                Role::Bottom => search.reach(Callee::Direct(function), Reason::Runtime),
                Role::Intrinsic(intrinsic) if intrinsic.suspends() => {
                    search.reach(Callee::Direct(function), Reason::Runtime)
                }
                // An unwind ends in it, but only a direct caller can be sure of that.
                Role::Top => search.queue.push_back(Callee::Direct(function)),
                _ => {}
            }
        }
        search.run();
        if !self.options.ignore_indirect {
            let open = self.classes.iter().filter(|(_, class)| class.is_open);
            open.for_each(|(&callee, _)| search.reach(callee, Reason::Open));
        }
        let ordinary =
            || functions().filter(|(_, role)| **role == Role::Ordinary).map(|(function, _)| function);
        for function in ordinary().filter(|&function| preempted(function)) {
            search.reach(Callee::Direct(function), Reason::Preempted);
        }
        search.run();

        if !self.options.propagate_add {
            search
                .reached_from
                .values_mut()
                .for_each(|list| list.retain(|from| self.classes.contains_key(from)));
        }
        for function in ordinary().filter(|&function| self.listed[function as usize]) {
            search.reach(Callee::Direct(function), Reason::Listed);
        }
        search.run();
        search.reasons
    }
}

/// A breadth-first search from callees to their callers.
#[derive(Default)]
pub(super) struct Search {
    /// For each callee, its callers and the classes that it is in.
    reached_from: FxHashMap<Callee, Vec<Callee>>,
    pub reasons: FxHashMap<Callee, Reason>,
    queue: VecDeque<Callee>,
}

impl Search {
    pub fn follow_calls(&mut self, summaries: &[Summary], counts: impl Fn(u32, Callee) -> bool) {
        for (caller, summary) in (0..).zip(summaries) {
            for &callee in summary.calls.iter().filter(|&&callee| counts(caller, callee)) {
                self.reached_from.entry(callee).or_default().push(Callee::Direct(caller));
            }
        }
    }

    pub fn follow_classes(&mut self, classes: &BTreeMap<Callee, Class>) {
        for (&callee, class) in classes {
            for &member in &class.members {
                self.reached_from.entry(Callee::Direct(member)).or_default().push(callee);
            }
        }
    }

    pub fn reach(&mut self, node: Callee, reason: Reason) {
        self.reasons.entry(node).or_insert_with(|| {
            self.queue.push_back(node);
            reason
        });
    }

    pub fn run(&mut self) {
        while let Some(node) = self.queue.pop_front() {
            for from in self.reached_from.remove(&node).unwrap_or_default() {
                self.reach(from, Reason::Reaches(node));
            }
        }
    }
}

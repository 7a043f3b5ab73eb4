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
        let mut search = Search { reached_from: self.reverse_edges(), ..Search::default() };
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

    /// For each callee, what it makes able to suspend: its callers, and the classes that it is in.
    fn reverse_edges(&self) -> FxHashMap<Callee, Vec<Callee>> {
        let mut edges = FxHashMap::<_, Vec<_>>::default();
        let is_top =
            |callee| matches!(callee, Callee::Direct(function) if self.roles[function as usize] == Role::Top);
        for (caller, summary) in (0..).zip(self.summaries) {
            if self.roles[caller as usize] == Role::Ordinary {
                for &callee in summary.calls.iter().filter(|&&callee| !is_top(callee)) {
                    edges.entry(callee).or_default().push(Callee::Direct(caller));
                }
            }
        }
        if !self.options.ignore_indirect {
            for (&callee, class) in self.classes {
                for &member in &class.members {
                    edges.entry(Callee::Direct(member)).or_default().push(callee);
                }
            }
        }
        edges
    }
}

#[derive(Default)]
struct Search {
    reached_from: FxHashMap<Callee, Vec<Callee>>,
    reasons: FxHashMap<Callee, Reason>,
    queue: VecDeque<Callee>,
}

impl Search {
    fn reach(&mut self, node: Callee, reason: Reason) {
        self.reasons.entry(node).or_insert_with(|| {
            self.queue.push_back(node);
            reason
        });
    }

    fn run(&mut self) {
        while let Some(node) = self.queue.pop_front() {
            for from in self.reached_from.remove(&node).unwrap_or_default() {
                self.reach(from, Reason::Reaches(node));
            }
        }
    }
}

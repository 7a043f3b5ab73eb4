//! Decides how each tail call that may suspend is resumed.
//!
//! A function that has made a tail call is gone from the stack, yet its caller calls it again on a
//! rewind. It then finds another function's frame and forwards the rewind there. A callee that we
//! did not instrument leaves no frame, so it is reached through a thunk that leaves one for it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Analysis, Role};
use crate::ir::Callee;
use crate::read::Input;

#[derive(Default)]
pub(crate) struct TailCalls {
    /// The index of each callee's thunk. The thunks follow the input's functions.
    pub thunks: BTreeMap<Callee, u32>,
    /// Functions whose references are replaced by references to their thunks.
    pub wrapped: BTreeSet<u32>,
    /// The functions that a rewind may be forwarded to.
    pub targets: BTreeSet<u32>,
}

impl TailCalls {
    pub(super) fn plan(input: &Input, analysis: &Analysis) -> TailCalls {
        let mut callees = BTreeSet::new();
        for function in input.defined_functions().filter(|&function| analysis.is_instrumented(function)) {
            let tail_calls = analysis.summaries[function as usize].tail_calls.iter();
            callees.extend(tail_calls.filter(|&&callee| analysis.may_suspend(function, callee)));
        }

        let mut plan = TailCalls::default();
        let mut thunked = BTreeSet::new();
        for callee in callees {
            let class = analysis.classes.get(&callee);
            let members = match (&callee, class) {
                (Callee::Direct(function), _) => std::slice::from_ref(function),
                (_, Some(class)) => &class.members,
                (_, None) => &[],
            };
            for &function in members {
                if analysis.is_instrumented(function) {
                    plan.targets.insert(function);
                } else if analysis.replays(function) && analysis.roles[function as usize] != Role::Excluded {
                    thunked.insert(Callee::Direct(function));
                    plan.wrapped.extend(class.map(|_| function));
                }
            }
            if class.is_some_and(|class| class.is_open) {
                thunked.insert(callee);
            }
        }
        plan.thunks = thunked.into_iter().zip(input.functions.len() as u32..).collect();
        plan.targets.extend(plan.thunks.values());
        plan
    }
}

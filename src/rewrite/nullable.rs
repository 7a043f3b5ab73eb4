//! Finds the non-nullable locals that have to be declared nullable.
//!
//! Validation forgets that a local is initialised at the end of the block that initialised it, and
//! the passes add ends. The code that saves and restores a local does not know either.

use crate::ir::{Body, Kind, is_non_nullable};

pub(super) fn relaxed_locals(body: &Body, saved: &[u32]) -> Vec<bool> {
    let mut relaxed = vec![false; body.locals.len()];
    let is_candidate = |local: usize| local >= body.params && is_non_nullable(body.locals[local]);
    if !(0..body.locals.len()).any(is_candidate) {
        return relaxed;
    }
    saved.iter().for_each(|&local| relaxed[local as usize] = is_candidate(local as usize));

    // Follows validation: for each open construct, the locals that were initialised inside it.
    let mut initialised = vec![false; body.locals.len()];
    let mut scopes = vec![Vec::new()];
    for op in &body.ops {
        match op.kind {
            Kind::LocalSet(local) | Kind::LocalTee(local) if !initialised[local as usize] => {
                initialised[local as usize] = true;
                scopes.last_mut().into_iter().for_each(|scope| scope.push(local));
            }
            Kind::LocalGet(local) | Kind::IgnoredGet(local) if !initialised[local as usize] => {
                relaxed[local as usize] = is_candidate(local as usize);
            }
            Kind::Open(_) => scopes.push(Vec::new()),
            Kind::Else(label) | Kind::Catch(label, _) | Kind::End(label) | Kind::Delegate(label, _) => {
                scopes.pop().into_iter().flatten().for_each(|local| initialised[local as usize] = false);
                // A hoisted block has no start among the instructions: it shares its region's scope.
                if matches!(op.kind, Kind::Else(_) | Kind::Catch(..)) || body[label].is_hoisted {
                    scopes.push(Vec::new());
                }
            }
            _ => {}
        }
    }
    relaxed
}

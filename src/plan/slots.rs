//! Makes a frame smaller by merging saved locals that never hold a value at the same time.
//!
//! Two locals interfere if one is written while the other is live. Entering the function writes the
//! parameters. A local is merged into a lower one, so a parameter that is read keeps its place.

use super::flow::Access;
use super::liveness::Liveness;
use crate::ir::{Body, Kind};

/// How many locals are compared with each other.
pub(super) const GROUP: usize = 64;

/// Renames locals in `body`, and takes those that are no longer used out of `saved`. From
/// `first_temporary` on, they are removed too: only instructions refer to those.
pub(super) fn share(body: &mut Body, liveness: &Liveness, saved: &mut Vec<bool>, first_temporary: usize) {
    let is_candidate = |&local: &u32| saved[local as usize] && !body.locals[local as usize].is_reference();
    let candidates: Vec<_> = (0..body.locals.len() as u32).filter(is_candidate).collect();
    let mut renamed: Vec<_> = (0..body.locals.len() as u32).collect();
    // The temporaries come last, and are the likeliest to fit.
    for group in candidates.rchunks(GROUP).filter(|group| group.len() > 1) {
        let conflicts = conflicts(body, liveness, group);
        // For each slot: its local, and the members of the group that it holds and conflicts with.
        let mut slots = Vec::<(u32, u64, u64)>::new();
        for (bit, &local) in group.iter().enumerate() {
            let fits = |&&mut (slot, members, theirs): &&mut (u32, u64, u64)| {
                body.locals[slot as usize] == body.locals[local as usize]
                    && members & conflicts[bit] == 0
                    && theirs >> bit & 1 == 0
            };
            match slots.iter_mut().find(fits) {
                Some((slot, members, theirs)) => {
                    (*members, *theirs) = (*members | 1 << bit, *theirs | conflicts[bit]);
                    (renamed[local as usize], saved[local as usize]) = (*slot, false);
                }
                None => slots.push((local, 1 << bit, conflicts[bit])),
            }
        }
    }
    let temporaries =
        body.locals.split_off(first_temporary).into_iter().zip(saved.split_off(first_temporary));
    for (local, (ty, is_saved)) in (first_temporary..).zip(temporaries) {
        let slot = renamed[local] as usize;
        renamed[local] = if slot == local { body.local(ty) } else { renamed[slot] };
        saved.resize(body.locals.len(), is_saved);
    }
    for op in &mut body.ops {
        if let Kind::LocalGet(local)
        | Kind::IgnoredGet(local)
        | Kind::LocalSet(local)
        | Kind::LocalTee(local) = &mut op.kind
        {
            *local = renamed[*local as usize];
        }
    }
}

/// For each local of `group`, those of the group that are live where it is written.
fn conflicts(body: &Body, liveness: &Liveness, group: &[u32]) -> Vec<u64> {
    let accesses = liveness.accesses_to(body, group);
    let solution = liveness.solve(&accesses);

    let at_entry = |&local: &u32| if (local as usize) < body.params { solution.at_entry } else { 0 };
    let mut conflicts: Vec<_> = group.iter().map(at_entry).collect();
    for block in accesses.chunk_by(|a, b| a.block == b.block) {
        let mut live = solution.live_out[block[0].block as usize];
        for &Access { local: bit, is_write, .. } in block.iter().rev() {
            if is_write {
                conflicts[bit as usize] |= live;
                live &= !(1 << bit);
            } else {
                live |= 1 << bit;
            }
        }
    }
    conflicts
}

//! Works out, for one function, where a rewind enters and what an unwind saves.

mod flow;
mod frame;
mod landings;
mod late;
mod liveness;
mod operands;
mod prune;
mod regions;
pub(crate) mod sites;
mod slots;
mod usage;

pub(crate) use frame::{Batch, Chunk, Frame};
pub(crate) use landings::Landings;
pub(crate) use prune::prune;
pub(crate) use regions::{Region, Regions, Target, hoist};
pub(crate) use usage::{Usage, has_interpreter_loop};

use crate::Context;
use crate::ir::Body;

/// Each target of a dispatch that restores has to merge two values of every local. With this many
/// merges, it is better to merge once on entry and to test the state a second time. With far more,
/// that makes Cranelift's register allocator take several times the memory.
const MERGES_TO_RESTORE_APART: std::ops::Range<usize> = 300..65_000;

pub(crate) struct Plan {
    pub regions: Regions,
    pub frame: Frame,
    pub landings: Landings,
    pub late: late::Late,
    /// The frame is restored before the function's dispatch, rather than in it.
    pub restores_apart: bool,
}

/// Empties the operand stack wherever a rewind has to enter `body`, whose sites are marked.
/// Returns which locals are saved.
pub(crate) fn prepare(context: &Context, body: &mut Body) -> Vec<bool> {
    crate::lower::params::remove(body);
    // DWARF says which variable is in which local.
    let shares_slots = !context.has_dwarf;
    let first_temporary = body.locals.len();
    // A temporary with one use fits in any slot that is free at that place.
    operands::clear_stack(body, if shares_slots { slots::GROUP } else { 0 });
    let liveness = liveness::Liveness::new(body);
    let mut saved = liveness.saved_locals(body);
    if shares_slots {
        slots::share(body, &liveness, &mut saved, first_temporary);
    }
    saved
}

/// Reshapes `body`, which is prepared, so that each site can be reached by branches alone.
pub(crate) fn plan(context: &Context, body: &mut Body, saved: &[bool], usage: &Usage) -> Plan {
    let regions = hoist(context.input, body);
    let frame = Frame::new(context, body, saved, usage);
    let merges = regions.all[0].targets.len().saturating_sub(1) * frame.slot_count();
    Plan {
        // The merge on entry would make the locals live that an exact usage has freed.
        restores_apart: !usage.is_exact && MERGES_TO_RESTORE_APART.contains(&merges),
        frame,
        landings: Landings::new(usage),
        late: late::Late::new(body, usage, &regions),
        regions,
    }
}

//! Works out, for one function, where a rewind enters and what an unwind saves.

mod flow;
mod frame;
mod liveness;
mod operands;
mod prune;
mod regions;
pub(crate) mod sites;
mod slots;

pub(crate) use frame::{Chunk, Frame, Head, SITE_BIAS};
pub(crate) use liveness::dead_at_sites;
pub(crate) use prune::prune;
pub(crate) use regions::{Region, Regions, Target};

use crate::Context;
use crate::ir::Body;

pub(crate) struct Plan {
    pub regions: Regions,
    pub frame: Frame,
}

/// Empties the operand stack wherever a rewind has to enter `body`, whose sites are marked.
/// Returns which locals are saved.
pub(crate) fn prepare(context: &Context, body: &mut Body) -> Vec<bool> {
    crate::lower::params::remove(body);
    operands::clear_stack(body);
    let liveness = liveness::Liveness::new(body);
    let mut saved = liveness.saved_locals(body);
    // DWARF says which variable is in which local.
    if !context.has_dwarf {
        slots::share(body, &liveness, &mut saved);
    }
    saved
}

/// Reshapes `body`, which is prepared, so that each site can be reached by branches alone.
pub(crate) fn plan(context: &Context, body: &mut Body, saved: &[bool]) -> Plan {
    let frame = Frame::new(context, body, saved);
    Plan { regions: regions::hoist(context.input, body), frame }
}

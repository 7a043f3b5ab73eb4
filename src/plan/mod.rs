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

pub(crate) struct Plan {
    pub regions: Regions,
    pub frame: Frame,
    pub landings: Landings,
    pub late: late::Late,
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
pub(crate) fn plan(context: &Context, body: &mut Body, saved: &[bool], usage: &Usage) -> Plan {
    let regions = hoist(context.input, body);
    Plan {
        frame: Frame::new(context, body, saved, usage),
        landings: Landings::new(usage),
        late: late::Late::new(body, usage, &regions),
        regions,
    }
}

//! Finds the locals that a frame must hold.
//!
//! ```text
//! live_in(b)  = reads(b) ∪ (live_out(b) − writes(b))
//! live_out(b) = ⋃ live_in(s), over the successors s of b
//! ```
//!
//! The equations are solved for 64 locals at a time, so memory is linear in the size of the
//! function. A block is revisited only when its set has grown, which it can do 64 times.

use super::flow::{Access, Block, Flow};
use crate::ir::{Body, Kind, is_non_nullable};

/// For each local, whether it is live after some site or is read on the way back into one.
pub(super) fn saved_locals(body: &Body) -> Vec<bool> {
    let mut saved = vec![false; body.locals.len()];
    let mut flow = Flow::new(body);
    let predecessors = Predecessors::new(&mut flow);
    if body.locals.len() > 64 {
        flow.accesses.sort_by_key(|access| access.local / 64);
    }
    for accesses in flow.accesses.chunk_by(|a, b| a.local / 64 == b.local / 64) {
        let live_out = solve(flow.block_count, &predecessors, accesses);
        let at_sites = flow.sites.iter().fold(0, |all, &site| all | live_out[site as usize]);
        let first = (accesses[0].local / 64 * 64) as usize;
        for (bit, saved) in saved[first..].iter_mut().take(64).enumerate() {
            *saved = at_sites >> bit & 1 == 1;
        }
    }
    add_replayed_reads(body, &mut saved);
    saved
}

fn solve(block_count: u32, predecessors: &Predecessors, accesses: &[Access]) -> Vec<u64> {
    let empty = vec![0u64; block_count as usize];
    let (mut live_in, mut writes, mut live_out) = (empty.clone(), empty.clone(), empty);
    let mut pending = Vec::new();
    let mut is_pending = vec![false; block_count as usize];
    for &Access { block, local, is_write } in accesses {
        let (index, bit) = (block as usize, 1 << (local % 64));
        if is_write {
            writes[index] |= bit;
        } else {
            live_in[index] |= bit & !writes[index];
            if !std::mem::replace(&mut is_pending[index], true) {
                pending.push(block);
            }
        }
    }
    while let Some(block) = pending.pop() {
        is_pending[block as usize] = false;
        let live = live_in[block as usize];
        for &predecessor in predecessors.of(block) {
            let index = predecessor as usize;
            live_out[index] |= live;
            let grown = live_in[index] | live & !writes[index];
            if std::mem::replace(&mut live_in[index], grown) != grown
                && !std::mem::replace(&mut is_pending[index], true)
            {
                pending.push(predecessor);
            }
        }
    }
    live_out
}

/// Adds the locals that are read between a resume point and its site.
fn add_replayed_reads(body: &Body, saved: &mut [bool]) {
    let mut is_replayed = false;
    for op in &body.ops {
        match op.kind {
            Kind::Resume => is_replayed = true,
            Kind::LocalGet(local) if is_replayed => saved[local as usize] = true,
            // Even as junk it cannot be null. A parameter never is.
            Kind::IgnoredGet(local) if local as usize >= body.params => {
                saved[local as usize] |= is_non_nullable(body.locals[local as usize]);
            }
            Kind::Site(site) => {
                is_replayed = false;
                body.sites[site as usize]
                    .kept_callee
                    .into_iter()
                    .for_each(|local| saved[local as usize] = true);
            }
            Kind::Open(_) => is_replayed = false,
            _ => {}
        }
    }
}

/// The edges of a graph, grouped by where they lead.
struct Predecessors {
    starts: Vec<u32>,
    blocks: Vec<Block>,
}

impl Predecessors {
    fn new(flow: &mut Flow) -> Predecessors {
        let mut starts = vec![0; flow.block_count as usize + 1];
        flow.edges.iter().for_each(|&(_, to)| starts[to as usize] += 1);
        for block in 1..starts.len() {
            starts[block] += starts[block - 1];
        }
        let mut blocks = vec![0; flow.edges.len()];
        for (from, to) in flow.edges.drain(..) {
            starts[to as usize] -= 1;
            blocks[starts[to as usize] as usize] = from;
        }
        Predecessors { starts, blocks }
    }

    fn of(&self, block: Block) -> &[Block] {
        &self.blocks[self.starts[block as usize] as usize..self.starts[block as usize + 1] as usize]
    }
}

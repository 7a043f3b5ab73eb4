//! Finds the locals that a frame must hold.
//!
//! ```text
//! live_in(b)  = reads(b) ∪ (live_out(b) − writes(b))
//! live_out(b) = ⋃ live_in(s), over the successors s of b
//! ```
//!
//! The equations are solved for 64 locals at a time, so memory is linear in the size of the
//! function. A block is revisited only when its set has grown, which it can do 64 times.

use std::borrow::Cow;

use super::flow::{Access, Block, ENTRY, Flow};
use crate::ir::{Body, Kind, is_non_nullable};

pub(super) struct Liveness {
    pub flow: Flow,
    predecessors: Predecessors,
}

/// Which of 64 locals are live.
pub(super) struct Solution {
    pub at_entry: u64,
    pub live_out: Vec<u64>,
}

impl Liveness {
    pub fn new(body: &Body) -> Liveness {
        let mut flow = Flow::new(body);
        Liveness { predecessors: Predecessors::new(&mut flow), flow }
    }

    /// For each local, whether some site needs it.
    pub fn saved_locals(&self, body: &Body) -> Vec<bool> {
        let mut saved = vec![false; body.locals.len()];
        let mut accesses = Cow::from(&self.flow.accesses);
        if saved.len() > 64 {
            accesses.to_mut().sort_by_key(|access| access.local / 64);
        }
        for accesses in accesses.chunk_by(|a, b| a.local / 64 == b.local / 64) {
            let live_out = self.solve(accesses).live_out;
            let at_sites = self.flow.sites.iter().fold(0, |all, &site| all | live_out[site as usize]);
            for (bit, saved) in saved[accesses[0].local as usize / 64 * 64..].iter_mut().take(64).enumerate()
            {
                *saved = at_sites >> bit & 1 == 1;
            }
        }
        each_replayed_read(body, |_, local| saved[local as usize] = true);
        saved
    }

    /// The accesses to up to 64 locals, which are renamed to their positions in `group`. They are in
    /// the order of the instructions, so those of one block are together.
    pub fn accesses_to(&self, body: &Body, group: &[u32]) -> Vec<Access> {
        let mut positions = vec![None; body.locals.len()];
        (0..).zip(group).for_each(|(position, &local)| positions[local as usize] = Some(position));
        let renamed = |access: &Access| Some(Access { local: positions[access.local as usize]?, ..*access });
        self.flow.accesses.iter().filter_map(renamed).collect()
    }

    /// The locals of `accesses` differ in their low six bits.
    pub fn solve(&self, accesses: &[Access]) -> Solution {
        let (block_count, predecessors) = (self.flow.block_count, &self.predecessors);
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
        Solution { at_entry: live_in[ENTRY as usize], live_out }
    }
}

/// Gives `visit` each site with each local that is read on the way back into it.
pub(super) fn each_replayed_read(body: &Body, mut visit: impl FnMut(usize, u32)) {
    let (mut site, mut is_replayed) = (0, false);
    for op in &body.ops {
        match op.kind {
            Kind::Resume => is_replayed = true,
            Kind::LocalGet(local) if is_replayed => visit(site, local),
            // Even as junk it cannot be null. A parameter never is.
            Kind::IgnoredGet(local)
                if local as usize >= body.params && is_non_nullable(body.locals[local as usize]) =>
            {
                visit(site, local)
            }
            Kind::Site(_) => {
                body.sites[site].kept_callee.into_iter().for_each(|local| visit(site, local));
                (site, is_replayed) = (site + 1, false);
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

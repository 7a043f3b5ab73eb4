//! Which saved locals each site needs, and which are live at the head of each loop.
//!
//! A plain frame treats all sites alike. That is short, but to an optimising compiler every saved
//! local is then live everywhere: it is set to zero on entry, and carried round every loop. Knowing
//! the usage, an unwind clears what its site does not need, and a rewind restores a local only at
//! the loop that needs it. The normal path is left with the values that it had before.

use rustc_hash::FxHashSet;

use super::flow::Block;
use super::liveness::{Liveness, each_replayed_read};
use crate::ir::{Body, Kind, Shape};

/// Some of [`Usage::locals`], by their positions there.
pub(crate) type Set = u128;

/// A loop that switches between this many places is taken for the heart of an interpreter or parser.
const LEAST_CASES: usize = 48;
/// From this many sites times saved locals, register allocators give up keeping each local in one
/// place, and move them all at every site. A rough usage, for runs of sites, spares them most of that.
const LEAST_FOR_ROUGH_USAGE: usize = 4000;
const SITES_IN_RUN: usize = 16;
/// At worst each site clears each local by itself, which has to fit in a function.
const MOST_SITES_TIMES_LOCALS: usize = 1 << 18;

pub(crate) struct Usage {
    /// The locals that are followed. Any other saved local counts as needed everywhere.
    pub locals: Vec<u32>,
    pub at_sites: Vec<Set>,
    /// For each region but the function's own. All count as live at a `try`, which carries nothing round.
    pub at_heads: Vec<Set>,
    pub is_exact: bool,
}

impl Usage {
    /// Follows no local.
    fn none(body: &Body) -> Usage {
        Usage {
            locals: Vec::new(),
            at_sites: vec![0; body.sites.len()],
            at_heads: Vec::new(),
            is_exact: false,
        }
    }

    /// Costs few bytes: it follows locals only in a large function, and not into its loops.
    pub fn rough(body: &Body, saved: &[bool]) -> Usage {
        if body.sites.len() * saved.iter().filter(|&&is_saved| is_saved).count() < LEAST_FOR_ROUGH_USAGE {
            return Usage::none(body);
        }
        let Usage { locals, mut at_sites, .. } = Usage::exact(body, saved);
        for run in at_sites.chunks_mut(SITES_IN_RUN) {
            run.fill(run.iter().fold(0, |all, needed| all | needed));
        }
        Usage { locals, at_sites, ..Usage::none(body) }
    }

    pub fn exact(body: &Body, saved: &[bool]) -> Usage {
        let most = (MOST_SITES_TIMES_LOCALS / body.sites.len()).min(Set::BITS as usize);
        // Compilers put the locals that are used least, and so are most often dead, last.
        let numbers =
            (0..saved.len()).rev().filter(|&local| saved[local] && !body.locals[local].is_reference());
        let mut locals: Vec<_> = numbers.take(most).map(|local| local as u32).collect();
        locals.reverse();
        let mut usage = Usage { locals, is_exact: true, ..Usage::none(body) };
        usage.measure(body);
        usage
    }

    fn measure(&mut self, body: &Body) {
        let liveness = Liveness::new(body);
        self.at_heads = vec![0; liveness.flow.heads.len()];
        for (first, group) in (0..).step_by(64).zip(self.locals.chunks(64)) {
            let live_out = liveness.solve(&liveness.accesses_to(body, group)).live_out;
            let live = |block: Block| Set::from(live_out[block as usize]) << first;
            for (set, &block) in self.at_sites.iter_mut().zip(&liveness.flow.sites) {
                *set |= live(block);
            }
            for (set, block) in self.at_heads.iter_mut().zip(&liveness.flow.heads) {
                *set |= block.map_or(Set::MAX, live);
            }
        }
        each_replayed_read(body, |site, local| self.at_sites[site] |= self.member(local).unwrap_or(0));
    }

    pub fn all(&self) -> Set {
        Set::MAX.unbounded_shr(Set::BITS - self.locals.len() as u32)
    }

    /// The set of just this local, if it is followed.
    pub fn member(&self, local: u32) -> Option<Set> {
        self.locals.binary_search(&local).ok().map(|position| 1 << position)
    }

    pub fn members(&self, set: Set) -> impl Iterator<Item = u32> {
        positions(set).map(|position| self.locals[position])
    }
}

pub(super) fn positions(set: Set) -> impl Iterator<Item = usize> {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// The exact usage costs about 5 bytes a site. Of all functions, these are the likeliest to repay it.
pub(crate) fn has_interpreter_loop(body: &Body) -> bool {
    let is_wide = |table: &Vec<_>| {
        table.len() >= LEAST_CASES && table.iter().collect::<FxHashSet<_>>().len() >= LEAST_CASES
    };
    if !body.br_tables.iter().any(is_wide) {
        return false;
    }
    let mut loops = Vec::new();
    body.ops.iter().any(|op| {
        match op.kind {
            Kind::Open(label) if body[label].shape == Shape::Loop => loops.push(label),
            Kind::End(label) => _ = loops.pop_if(|open| *open == label),
            Kind::BrTable(table) if let Some(&innermost) = loops.last() => {
                return body[innermost].encloses_site() && is_wide(&body.br_tables[table as usize]);
            }
            _ => {}
        }
        false
    })
}

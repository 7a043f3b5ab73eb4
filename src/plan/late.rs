//! The locals that a rewind sets again at the head of a loop, because they are not live there.
//!
//! Otherwise their restored values would be carried round the loop. The whole frame has to be read on
//! entry, so these wait in globals, called *stashes*. No other code runs in between.

use super::regions::{Entry, Regions};
use super::usage::{Set, Usage};
use crate::ir::Body;

pub(crate) struct Late {
    /// Each such local, and the number of its stash among those of its type.
    pub stashed: Vec<(u32, u32)>,
    /// For each region, those that are set at its head.
    pub at_heads: Vec<Vec<(u32, u32)>>,
}

impl Late {
    pub(super) fn new(body: &Body, usage: &Usage, regions: &Regions) -> Late {
        // What the sites in a region need is either passed in, or set at its head.
        let mut passed_in: Vec<Set> = vec![0; regions.all.len()];
        let mut set_here = passed_in.clone();
        for (before, live) in usage.at_heads.iter().enumerate().rev() {
            let index = before + 1;
            let needed = regions.all[index].targets.iter().fold(0, |needed, target| match target.entry {
                Entry::Site(site) => needed | usage.at_sites[site as usize],
                Entry::Region(inner) => needed | passed_in[inner],
            });
            (passed_in[index], set_here[index]) = (needed & live, needed & !live);
        }

        let mut stashed = Vec::<(u32, u32)>::new();
        for local in usage.members(set_here.iter().fold(0, |all, set| all | set)) {
            let is_alike =
                |&&(other, _): &&(u32, u32)| body.locals[other as usize] == body.locals[local as usize];
            stashed.push((local, stashed.iter().filter(is_alike).count() as u32));
        }
        let among = |set: Set| {
            let is_member =
                |&(local, _): &(u32, u32)| usage.member(local).is_some_and(|member| member & set != 0);
            stashed.iter().copied().filter(is_member).collect()
        };
        Late { at_heads: set_here.into_iter().map(among).collect(), stashed }
    }
}

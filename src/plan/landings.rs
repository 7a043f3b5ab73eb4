//! The ways from the sites to the code that saves the frame.
//!
//! An unwind branches to a *landing*, which clears some locals and goes on to its parent. The
//! landings form a tree, and the root saves the frame. Along the way from a site, exactly the locals
//! that it does not need are cleared.

use rustc_hash::FxHashMap;

use super::usage::{Set, Usage, positions};
use crate::limits::BRANCHES_TO_LABEL;

pub(crate) struct Landings {
    /// The root is first, and each comes before its children.
    pub all: Vec<Landing>,
    pub of_site: Vec<usize>,
}

pub(crate) struct Landing {
    pub parent: usize,
    pub cleared: Vec<u32>,
}

impl Landings {
    pub fn new(usage: &Usage) -> Landings {
        let mut sites = FxHashMap::<Set, Vec<usize>>::default();
        for (site, needed) in usage.at_sites.iter().enumerate() {
            sites.entry(usage.all() & !needed).or_default().push(site);
        }
        let mut landings = Landings { all: Vec::new(), of_site: vec![0; usage.at_sites.len()] };
        // Each with its parent, what is cleared from there on, and the sets that are to pass through it.
        let mut pending = vec![(0, 0, sites.keys().copied().collect::<Vec<_>>())];
        while let Some((parent, by_parent, mut sets)) = pending.pop() {
            let cleared = sets.iter().fold(Set::MAX, |common, set| common & set);
            let landing = landings.add(parent, usage.members(cleared & !by_parent).collect());
            // A local that many have to clear is cleared once for them all.
            while let Some(local) = commonest(&sets, !cleared) {
                pending.push((landing, cleared, sets.extract_if(.., |set| *set & local != 0).collect()));
            }
            let arriving = sites.remove(&cleared).unwrap_or_default();
            for (batch, sites) in arriving.chunks(BRANCHES_TO_LABEL).enumerate() {
                let landing = if batch == 0 { landing } else { landings.add(landing, Vec::new()) };
                sites.iter().for_each(|&site| landings.of_site[site] = landing);
            }
        }
        landings
    }

    fn add(&mut self, parent: usize, cleared: Vec<u32>) -> usize {
        self.all.push(Landing { parent, cleared });
        self.all.len() - 1
    }
}

/// The one of `candidates` that is in the most sets, if any is in one.
fn commonest(sets: &[Set], candidates: Set) -> Option<Set> {
    let present = sets.iter().fold(0, |all, set| all | set) & candidates;
    let locals = positions(present).map(|position| 1 << position);
    locals.max_by_key(|local: &Set| sets.iter().filter(|&set| set & local != 0).count())
}

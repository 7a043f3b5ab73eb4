//! The original of a function that is split for `--optimize speed`: it can unwind, and leaves
//! rewinding to a copy.
//!
//! Much of the cost of resuming in place is not the tests. It is that every resume point merges two
//! values of each saved local, and that all of them must be at hand at every site. So here there is
//! no resume point, and a site saves zero for the locals that are dead there.
//!
//! ```text
//! global.get $state
//! if  (arguments) call $copy  return  end
//! block $all  block $few
//!   ...  call $f  (0)  global.get $state  br_if $few  drop
//!   ...  call $g  (1)  global.get $state  br_if $all  drop
//!   ...  return
//! end  (save, with zeros)  (junk results)  return
//! end  (save)  (junk results)
//! ```

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wasm_encoder::BlockType;

use super::{Form, Writer, nullable};
use crate::Context;
use crate::ir::{Body, Code, Encoder, Helper, Shape, TypeList};
use crate::layout::Fixed;
use crate::limits::BRANCHES_TO_LABEL;
use crate::plan::{self, Plan};

// These three were chosen by measurement, for an output about as large as Binaryen's.
const LEAST_INSTRUCTIONS: usize = 450;
const MOST_INSTRUCTIONS_PER_SITE: usize = 200;
/// How many instructions of the function pay for one of save code.
const INSTRUCTIONS_PER_SAVE: usize = 2;
/// The sets below take this many bits.
const MOST_SITES_TIMES_LOCALS: usize = 1 << 22;

/// Whether the gain is worth a copy of the function: it is in large loops with many sites.
pub(super) fn pays(body: &Body) -> bool {
    let has_loop =
        body.labels.iter().any(|construct| construct.shape == Shape::Loop && construct.encloses_site());
    let sites = body.sites.len();
    has_loop
        && (LEAST_INSTRUCTIONS..sites * MOST_INSTRUCTIONS_PER_SITE).contains(&body.ops.len())
        && sites <= BRANCHES_TO_LABEL
        && sites * body.locals.len() <= MOST_SITES_TIMES_LOCALS
}

/// `body` has its operand stack cleared, but no blocks hoisted.
pub(super) fn write(context: &Context, index: u32, mut body: Body, plan: &Plan) -> Code {
    let (groups, group_of_site) = groups(&body, plan);
    let is_numbered = body.sites.len() > 1;
    let number = if is_numbered { body.list(&[wasm_encoder::ValType::I32]) } else { TypeList::default() };
    let landings: Vec<_> =
        groups.iter().map(|_| body.label(Shape::Block, TypeList::default(), number)).collect();

    let encoder = Encoder::new(context, &body, nullable::relaxed_locals(&body, &plan.frame.references));
    let state = context.layout.fixed(Fixed::State);
    let unwind = group_of_site.into_iter().map(|group| landings[group]).collect();
    let mut writer = Writer {
        encoder,
        plan,
        index,
        state,
        unwind,
        site_local: None,
        is_numbered,
        forwards: false,
        form: Form::Lean,
    };

    writer.encoder.code.sink().global_get(state);
    writer.encoder.code.unlikely().sink().if_(BlockType::Empty);
    (0..body.params as u32).for_each(|param| writer.encoder.get(param));
    writer.encoder.code.call(Helper::Resumer(index)).sink().return_().end();

    landings.iter().rev().for_each(|&landing| writer.encoder.open(landing));
    writer.instructions();
    for (position, dead) in groups.iter().enumerate() {
        writer.encoder.end();
        writer.save_frame(dead);
        if position + 1 < groups.len() {
            writer.encoder.code.sink().return_();
        }
    }
    writer.encoder.end();
    writer.encoder.code
}

/// The sets of dead locals that get save code of their own, and the set that each site uses.
/// The commonest come first, for as long as they can be afforded. Other sites share one.
fn groups(body: &Body, plan: &Plan) -> (Vec<Vec<u32>>, Vec<usize>) {
    let saved: Vec<_> = plan.frame.chunks.iter().flat_map(|(_, locals)| locals).copied().collect();
    let dead = plan::dead_at_sites(body, &saved);
    let mut sites = FxHashMap::<_, Vec<_>>::default();
    (0..).zip(&dead).for_each(|(site, dead): (usize, _)| sites.entry(dead).or_default().push(site));
    let mut sites: Vec<_> = sites.into_iter().collect();
    sites.sort_by_key(|(_, sites)| (Reverse(sites.len()), sites[0]));

    let affordable = body.ops.len() / INSTRUCTIONS_PER_SAVE / (saved.len() + 8) + 1;
    let (own, rest) = sites.split_at(affordable.min(sites.len()));
    let mut groups: Vec<_> = own.iter().map(|(dead, _)| dead.to_vec()).collect();
    let mut group_of_site = vec![own.len(); dead.len()];
    (0..).zip(own).for_each(|(group, (_, sites))| sites.iter().for_each(|&site| group_of_site[site] = group));
    if let Some((first, _)) = rest.first() {
        let is_always_dead = |local: &&u32| rest.iter().all(|(dead, _)| dead.binary_search(local).is_ok());
        groups.push(first.iter().filter(is_always_dead).copied().collect());
    }
    (groups, group_of_site)
}

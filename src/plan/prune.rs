//! Removes the code that cannot run after a rewind, from a copy that is entered for nothing else.

use super::Region;
use crate::ir::{Body, Kind, Label, Shape};

/// `outermost` is the function's own region. Inside a loop, all code may run again.
pub(crate) fn prune(body: &mut Body, outermost: &Region) {
    let mut is_target = vec![false; body.labels.len()];
    outermost
        .targets
        .iter()
        .filter_map(|target| target.label)
        .for_each(|label| is_target[label.index()] = true);
    let unreachable = body.unreachable();
    // How many constructs are open, other than blocks that start at the head of a region.
    let (mut is_live, mut depth) = (true, 0);
    for op in body.take_ops() {
        let is_boundary = match op.kind {
            Kind::Dispatch(0) => {
                is_live = outermost.targets.iter().any(|target| target.label.is_none());
                true
            }
            Kind::End(label) if depth == 0 && body[label].is_hoisted || label == Label::FUNCTION => {
                is_live |= is_target[label.index()] || label == Label::FUNCTION;
                true
            }
            _ => false,
        };
        if is_live || is_boundary {
            body.ops.push(op);
        }
        if !is_live {
            body.ops.extend(is_boundary.then_some(unreachable));
            continue;
        }
        match op.kind {
            Kind::Br(label) | Kind::BrIf(label) | Kind::BrOn { label, .. } => is_target[label.index()] = true,
            Kind::BrTable(table) => {
                body.br_tables[table as usize].iter().for_each(|label| is_target[label.index()] = true)
            }
            Kind::Open(label) if let Shape::TryTable(catches) = &body[label].shape => {
                catches.iter().for_each(|catch| is_target[catch.label.index()] = true)
            }
            _ => {}
        }
        match op.kind {
            Kind::Open(_) => depth += 1,
            Kind::End(label) | Kind::Delegate(label, _) if !is_boundary => {
                depth -= usize::from(!body[label].is_hoisted)
            }
            kind => is_live = depth > 0 || !kind.is_terminator(),
        }
    }
}

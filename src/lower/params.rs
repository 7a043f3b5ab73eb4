//! Passes the parameters of each construct that encloses a site through locals.
//!
//! A rewind enters such a construct with an empty operand stack, so it cannot take parameters.
//! A loop's branches carry values too, and go to a block that stores them:
//!
//! ```text
//! loop $l (param i32)        local.set $p
//!   A                        loop $l
//!   br_if $l                   block $again (result i32)
//! end                            local.get $p A br_if $again br $out
//!                              end
//!                              local.set $p br $l
//!                            end
//! ```

use rustc_hash::FxHashMap;
use wasm_encoder::ValType;

use crate::ir::{Body, Kind, Label, Op, Shape, TypeList};

/// What the end of a construct needs to know about its start.
struct Lowered {
    locals: Vec<u32>,
    /// For a loop: the block round it, and the new loop. The old label is the block inside that.
    wrappers: Option<(Label, Label)>,
    lacks_else: bool,
}

pub(crate) fn remove(body: &mut Body) {
    if !body.labels.iter().any(|construct| construct.encloses_site() && construct.params.len > 0) {
        return;
    }
    let mut pool = Pool::default();
    let mut lowered = FxHashMap::default();
    for op in body.take_ops() {
        match op.kind {
            Kind::Open(label) if body[label].encloses_site() && body[label].params.len > 0 => {
                lowered.insert(label, open(body, &mut pool, label, op));
            }
            Kind::Else(label) if let Some(construct) = lowered.get_mut(&label) => {
                construct.lacks_else = false;
                start_else(body, label, construct, op.origin);
            }
            Kind::End(label) if let Some(construct) = lowered.remove(&label) => {
                end(body, label, &construct, op)
            }
            _ => body.ops.push(op),
        }
    }
}

fn open(body: &mut Body, pool: &mut Pool, label: Label, op: Op) -> Lowered {
    let params = std::mem::take(&mut body[label].params);
    let is_if = body[label].shape == Shape::If;
    let mut types = body[params].to_vec();
    types.extend(is_if.then_some(ValType::I32));
    let mut locals = pool.locals(body, &types);
    store(body, &locals);
    let condition = locals.split_off(params.len as usize);
    load(body, &condition);

    let wrappers = (body[label].shape == Shape::Loop).then(|| {
        let results = std::mem::replace(&mut body[label].results, params);
        body[label].shape = Shape::Block;
        let [out, repeat] =
            [(Shape::Block, results), (Shape::Loop, TypeList::default())].map(|(shape, results)| {
                let wrapper = body.label(shape, TypeList::default(), results);
                body[wrapper].has_site[0] = true;
                body.ops.push(body.open(wrapper));
                wrapper
            });
        (out, repeat)
    });
    body.ops.push(body.open(label).at(op.origin));
    load(body, &locals);
    Lowered { locals, wrappers, lacks_else: is_if }
}

fn start_else(body: &mut Body, label: Label, construct: &Lowered, origin: u32) {
    body.ops.push(Op { pops: body[label].results.len, origin, ..Op::marker(Kind::Else(label)) });
    load(body, &construct.locals);
}

fn end(body: &mut Body, label: Label, construct: &Lowered, op: Op) {
    if construct.lacks_else {
        start_else(body, label, construct, 0);
    }
    let Some((out, repeat)) = construct.wrappers else { return body.ops.push(op) };
    body.leave_to(out);
    body.ops.push(body.end(label));
    store(body, &construct.locals);
    let unreachable = body.unreachable();
    body.ops.extend([body.br(repeat), body.end(repeat), unreachable, body.end(out).at(op.origin)]);
}

fn store(body: &mut Body, locals: &[u32]) {
    locals.iter().rev().for_each(|&local| body.ops.push(body.set(local)));
}

fn load(body: &mut Body, locals: &[u32]) {
    for &local in locals {
        let get = body.get(local);
        body.ops.push(get);
    }
}

/// The locals are read as soon as they are written, so all constructs share them.
#[derive(Default)]
struct Pool(FxHashMap<(usize, ValType), u32>);

impl Pool {
    fn locals(&mut self, body: &mut Body, types: &[ValType]) -> Vec<u32> {
        let slots = types.iter().copied().enumerate();
        slots.map(|slot| *self.0.entry(slot).or_insert_with(|| body.local(slot.1))).collect()
    }
}

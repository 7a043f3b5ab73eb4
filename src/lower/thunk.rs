//! The functions that stand between a tail call and a callee that leaves no frame.
//!
//! A thunk makes an ordinary call, so that its own frame can hold the callee's arguments.
//!
//! An indirect call may reach either kind of callee, and wasm cannot compare functions. A slot that
//! the module fills itself gets a true tail call. Anything else gets an ordinary call, unless
//! [`GUARD_DEPTH`] of those are on the stack already: that keeps the stack bounded.

use wasm_encoder::Instruction::{GlobalGet, I32Const, I32GeU, I32LtU, I32Sub, I64Const, I64LtU, I64Sub};
use wasm_encoder::ValType::I32;

use crate::Context;
use crate::analyse::Slots;
use crate::ir::{Body, Callee, Effect, Kind, Label, Op, Shape};
use crate::layout::Fixed;
use crate::plan::sites;

const GUARD_DEPTH: i32 = 32;

pub(crate) fn thunk(context: &Context, callee: Callee) -> Body {
    let signature = context.call_signature(callee);
    let mut body = Body::new(&signature);
    let arguments: Vec<_> = (0..body.params as u32).map(|local| body.get(local)).collect();
    let call = body.op(Kind::Call(callee), arguments.len(), &signature.results);

    if let Callee::Direct(_) = callee {
        body.ops.extend(arguments);
        sites::push_site(context, &mut body, callee, call, None);
    } else {
        let tail = body.plain_label(Shape::Block);
        body[tail].has_site[0] = true;
        body.ops.push(body.open(tail));
        if let Callee::Table { table, .. } = callee {
            for &slots in &context.analysis.tables[table as usize].own_slots {
                test_slots(context, &mut body, slots, tail);
            }
        }
        let too_deep = [
            body.generate(GlobalGet(context.layout.fixed(Fixed::GuardDepth)), Effect::Other, 0, &[I32]),
            body.generate(I32Const(GUARD_DEPTH), Effect::Other, 0, &[I32]),
            body.generate(I32GeU, Effect::Other, 2, &[I32]),
            body.br_if(tail),
        ];
        body.ops.extend(too_deep);
        body.ops.extend(&arguments);
        let depth = body.local(I32);
        sites::push_site(context, &mut body, callee, call, Some(depth));
        body.ops.extend([body.br(Label::FUNCTION), body.end(tail)]);
        body.ops.extend(arguments);
        body.ops.push(Op { pops: call.pops, ..Op::marker(Kind::ReturnCall(callee)) });
    }
    body.ops.push(body.end(Label::FUNCTION));
    body
}

/// Branches to `inside` if the last parameter is the index of one of `slots`.
fn test_slots(context: &Context, body: &mut Body, slots: Slots, inside: Label) {
    let index = body.params - 1;
    let ty = body.locals[index];
    let constant = |value: i64| if ty == I32 { I32Const(value as i32) } else { I64Const(value) };
    let (subtract, is_less) = if ty == I32 { (I32Sub, I32LtU) } else { (I64Sub, I64LtU) };
    let start = slots.base.map_or(constant(slots.start), |base| GlobalGet(context.layout.global(base)));
    let test = [
        body.get(index as u32),
        body.generate(start, Effect::Other, 0, &[ty]),
        body.generate(subtract, Effect::Other, 2, &[ty]),
        body.generate(constant(slots.count.into()), Effect::Other, 0, &[ty]),
        body.generate(is_less, Effect::Other, 2, &[I32]),
        body.br_if(inside),
    ];
    body.ops.extend(test);
}

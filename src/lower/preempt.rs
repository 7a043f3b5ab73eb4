//! Adds pause points: at the head of each loop, and at the entry of a function that makes calls.
//!
//! ```text
//! block
//!   (global.set $counter (i64.sub (global.get $counter) (i64.const 1)))
//!   (br_if 0 (i64.ne (global.get $counter) (i64.const 0)))
//!   call $pause
//! end
//! ```
//!
//! The counter has 64 bits so that "unset" needs no test of its own: from zero it never runs out.

use wasm_encoder::Instruction::{GlobalGet, GlobalSet, I32Eqz, I64Const, I64Eqz, I64Sub};
use wasm_encoder::ValType::{I32, I64};

use crate::ir::{Body, Callee, Effect, Kind, Op, Shape};

pub(crate) fn add_pause_points(body: &mut Body, counter: u32, on_entry: bool) {
    let count_down = [
        body.generate(GlobalGet(counter), Effect::Other, 0, &[I64]),
        body.generate(I64Const(1), Effect::Other, 0, &[I64]),
        body.generate(I64Sub, Effect::Other, 2, &[I64]),
        body.generate(GlobalSet(counter), Effect::Other, 1, &[]),
        body.generate(GlobalGet(counter), Effect::Other, 0, &[I64]),
        body.generate(I64Eqz, Effect::Other, 1, &[I32]),
        body.generate(I32Eqz, Effect::Other, 1, &[I32]),
        Op::marker(Kind::Likely),
    ];
    let pause_point = |body: &mut Body| {
        let skip = body.plain_label(Shape::Block);
        body.ops.push(body.open(skip));
        body.ops.extend(count_down);
        body.ops.extend([body.br_if(skip), Op::marker(Kind::Call(Callee::Pause)), body.end(skip)]);
    };

    let ops = body.take_ops();
    if on_entry {
        pause_point(body);
    }
    let mut handlers = crate::ir::Handlers::default();
    for op in ops {
        body.ops.push(op);
        handlers.follow(op.kind);
        if matches!(op.kind, Kind::Open(label) if body[label].shape == Shape::Loop) && !handlers.is_inside() {
            pause_point(body);
        }
    }
}

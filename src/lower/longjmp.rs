//! Drops frames while a `longjmp` is under way, until one of them takes it.
//!
//! ```text
//! loop $again                      ;; only where there is a setjmp
//!   block $landing
//!     A  call $f
//!     global.get $jump_value  br_if $landing
//!     B  return
//!   end
//!   (if the buffer is this activation's: restore what was noted, and br $again)
//! end
//! (junk results)
//! ```
//!
//! A jump is a branch and a return, so no exception handler sees it.

use wasm_encoder::{Instruction, ValType};

use super::setjmp;
use crate::ir::{Body, Callee, Effect, Kind, Label, Op, Shape};
use crate::layout::Fixed;
use crate::{Context, Result};

pub(crate) fn is_needed(context: &Context, function: u32) -> bool {
    let analysis = context.analysis;
    let calls = &analysis.summaries[function as usize].calls;
    context.options.lower_setjmp
        && (analysis.jumps.contains(&Callee::Direct(function))
            || calls.iter().any(|&callee| analysis.is_setjmp(callee)))
}

pub(crate) fn lower(context: &Context, function: u32, body: &mut Body) -> Result<()> {
    let targets = setjmp::lower(context, function, body)?;
    let mut ops = body.take_ops();
    let end = ops.pop();
    let results = body[Label::FUNCTION].results;
    let is_bare = targets.is_none() && results.len == 0;
    let landing = if is_bare { Label::FUNCTION } else { body.plain_label(Shape::Block) };
    let again = body.plain_label(Shape::Loop);

    if let Some(targets) = &targets {
        targets.enter(body);
        body.ops.push(body.open(again));
    }
    body.ops.extend((!is_bare).then(|| body.open(landing)));
    let jump_value = Instruction::GlobalGet(context.layout.fixed(Fixed::JumpValue));
    let check = [body.generate(jump_value, Effect::Other, 0, &[ValType::I32]), body.br_if(landing)];
    for op in ops {
        body.ops.push(op);
        if matches!(op.kind, Kind::Call(callee) if context.analysis.jumps.contains(&callee)) {
            body.ops.extend(check);
        }
    }
    if !is_bare {
        body.leave_to(Label::FUNCTION);
        body.ops.push(body.end(landing));
        if let Some(targets) = &targets {
            targets.land(body, again);
            body.ops.push(body.end(again));
        }
        body.ops.push(Op { pushes: results, ..Op::marker(Kind::Junk) });
    }
    body.ops.extend(end);
    Ok(())
}

//! Adds a check after each call that was assumed not to suspend, for `--checks`.
//!
//! A function that is not instrumented may be called in any state, so it compares with the state
//! in which it was entered.

use wasm_encoder::{Instruction, ValType};

use crate::Context;
use crate::analyse::Role;
use crate::ir::{Body, Callee, Effect, Kind, Op, Trap};
use crate::layout::Fixed;

/// Whether a call in `function` gets a check. It needs none if the callee has its own.
pub(crate) fn is_checked(context: &Context, function: u32, callee: Callee) -> bool {
    if !context.options.checks {
        return false;
    }
    let analysis = context.analysis;
    let may_unwind = match callee {
        Callee::Direct(callee) => match analysis.roles[callee as usize] {
            Role::Import | Role::SuspendingImport | Role::Bottom => true,
            Role::Intrinsic(intrinsic) => intrinsic.suspends(),
            Role::Ordinary | Role::Excluded => {
                analysis.is_instrumented(callee) || !analysis.summaries[callee as usize].tail_calls.is_empty()
            }
            _ => false,
        },
        _ => true,
    };
    let is_site = analysis.is_instrumented(function) && analysis.may_suspend(function, callee);
    let is_runtime = matches!(analysis.roles[function as usize], Role::Top | Role::Bottom);
    may_unwind && !is_site && !is_runtime
}

pub(crate) fn add(context: &Context, function: u32, body: &mut Body) {
    let ops = body.take_ops();
    let entry_state = (!context.analysis.is_instrumented(function)).then(|| {
        let local = body.local(ValType::I32);
        let state = Instruction::GlobalGet(context.layout.fixed(Fixed::State));
        let read = body.generate(state, Effect::Other, 0, &[ValType::I32]);
        body.ops.extend([read, body.set(local)]);
        local
    });
    for op in ops {
        body.ops.push(op);
        if matches!(op.kind, Kind::Call(callee) if is_checked(context, function, callee)) {
            body.ops.push(Op::marker(Kind::RefuseUnwind { trap: Trap::NotInstrumented, entry_state }));
        }
    }
}

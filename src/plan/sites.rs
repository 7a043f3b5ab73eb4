//! Marks the calls that may suspend, and the constructs that enclose them.

use wasm_encoder::{Instruction, ValType};

use crate::Context;
use crate::ir::{Body, Callee, Effect, Handlers, Kind, Label, Op, Site, Trap};

/// Makes a site of each call in `function` that may suspend.
pub(crate) fn mark_suspensions(context: &Context, function: u32, body: &mut Body) {
    let analysis = context.analysis;
    mark(body, |body, mut op, is_in_handler| match op.kind {
        Kind::Call(callee) if analysis.may_suspend(function, callee) && is_in_handler => {
            let refusal = Kind::RefuseUnwind { trap: Trap::InLegacyHandler, entry_state: None };
            body.ops.extend([op, Op::marker(refusal)]);
        }
        Kind::Call(callee) if analysis.may_suspend(function, callee) => {
            push_site(context, body, callee, op, None)
        }
        Kind::ReturnCall(callee) if analysis.may_suspend(function, callee) => {
            if let Some(&thunk) = analysis.tail_calls.thunks.get(&callee) {
                op.kind = Kind::ReturnCall(Callee::Direct(thunk));
            }
            body.ops.push(op);
        }
        _ => body.ops.push(op),
    });
}

/// `put_back` is given each call, and whether it is in a legacy handler. It may make it a site.
pub(crate) fn mark(body: &mut Body, mut put_back: impl FnMut(&mut Body, Op, bool)) {
    let mut handlers = Handlers::default();
    // Each open construct, and the arm of it that the walk is in.
    let mut open = vec![(Label::FUNCTION, 0)];
    for op in body.take_ops() {
        handlers.follow(op.kind);
        let mut has_site = false;
        match op.kind {
            Kind::Call(_) | Kind::ReturnCall(_) => {
                let sites = body.sites.len();
                put_back(body, op, handlers.is_inside());
                if body.sites.len() > sites {
                    mark_innermost(body, &open);
                }
                continue;
            }
            Kind::Open(label) => open.push((label, 0)),
            Kind::Else(label) => {
                open.pop();
                open.push((label, 1));
            }
            Kind::End(label) | Kind::Delegate(label, _) => {
                open.pop();
                has_site = body[label].encloses_site();
            }
            _ => {}
        }
        if has_site {
            mark_innermost(body, &open);
        }
        body.ops.push(op);
    }
}

fn mark_innermost(body: &mut Body, open: &[(Label, usize)]) {
    if let Some(&(label, arm)) = open.last() {
        body[label].has_site[arm] = true;
    }
}

/// Adds `call` to `body` as a site.
pub(crate) fn push_site(
    context: &Context,
    body: &mut Body,
    callee: Callee,
    call: Op,
    guard_depth: Option<u32>,
) {
    let analysis = context.analysis;
    let kept_callee = match callee {
        Callee::Table { table, .. } if analysis.tables[table as usize].is_overwritten => {
            Some(keep_callee(context, body, table, call.origin))
        }
        _ => None,
    };
    let returns_reference = body[call.pushes].iter().any(ValType::is_reference);
    body.sites.push(Site {
        callee,
        needs_arguments: analysis.needs_arguments(callee),
        unwinds_with_zero: body[call.pushes].last() == Some(&ValType::I32)
            && analysis.saves_own_frame(callee),
        kept_callee,
        catches_unwind: returns_reference && analysis.may_unwind_by_throwing(callee),
        guard_depth,
    });
    body.ops.push(Op { kind: Kind::Site(body.sites.len() as u32 - 1), ..call });
}

/// Copies the function in the slot that is about to be called to a local, which it returns.
fn keep_callee(context: &Context, body: &mut Body, table: u32, origin: u32) -> u32 {
    let index = body.scratch(context.input.table_index(table));
    let callee = body.scratch(ValType::FUNCREF);
    let copy = [
        body.tee(index),
        body.get(index),
        body.generate(Instruction::TableGet(table), Effect::Other, 1, &[ValType::FUNCREF]).at(origin),
        body.set(callee),
    ];
    body.ops.extend(copy);
    callee
}

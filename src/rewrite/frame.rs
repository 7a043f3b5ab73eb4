//! The code that saves a function's frame and restores it.

use wasm_encoder::{AbstractHeapType, BlockType, HeapType, RefType, ValType};

use super::Writer;
use crate::Context;
use crate::ir::{Encoder, Helper, Label, Symbol};
use crate::layout::Fixed;
use crate::runtime::hierarchy_name;

impl Writer<'_> {
    /// Leaves the site's number on the stack, if there are several.
    pub(super) fn restore_frame(&mut self) {
        if self.forwards {
            self.encoder.code.call_runtime("next_function").sink().i32_const(self.index as i32).i32_ne();
            forward_if(&mut self.encoder);
        }
        let (context, body, code) = (self.encoder.context, self.encoder.body, &mut self.encoder.code);
        code.sink().i32_const(self.index as i32);
        for (chunk, locals) in &self.plan.frame.chunks {
            code.call(Helper::Restore(*chunk));
            locals.iter().rev().for_each(|&local| _ = code.sink().local_set(local));
        }
        for &local in self.plan.frame.references.iter().rev() {
            let ty = body.locals[local as usize];
            let ValType::Ref(RefType { nullable, heap_type }) = ty else { continue };
            let top = top(context, ty);
            code.call_runtime(&format!("fetch_{}", hierarchy_name(top)));
            if heap_type != (HeapType::Abstract { shared: false, ty: top }) {
                code.sink().ref_cast_nullable(heap_type);
            }
            // Other saved locals are declared nullable.
            if !nullable && (local as usize) < body.params {
                code.sink().ref_as_non_null();
            }
            code.sink().local_set(local);
        }
    }

    /// Takes the site's number from the stack, if there are several, and leaves the function's results.
    /// The `dead` locals, in ascending order, are not read.
    pub(super) fn save_frame(&mut self, dead: &[u32]) {
        let (context, body, code) = (self.encoder.context, self.encoder.body, &mut self.encoder.code);
        for &local in &self.plan.frame.references {
            code.sink().local_get(local);
            code.call_runtime(&format!("keep_{}", hierarchy_name(top(context, body.locals[local as usize]))));
        }
        for (chunk, locals) in self.plan.frame.chunks.iter().rev() {
            for local in locals {
                match dead.binary_search(local) {
                    Ok(_) => _ = code.placeholders(&[chunk.ty]),
                    Err(_) => _ = code.sink().local_get(*local),
                }
            }
            if chunk.head.is_some() {
                code.sink().i32_const(self.index as i32);
            }
            code.call(Helper::Save(*chunk));
        }
        let results = &body[body[Label::FUNCTION].results];
        if context.analysis.inhabited.all(&context.input.types, results) {
            code.placeholders(results);
        } else {
            code.symbolic(|sink, tag| sink.throw(tag), Symbol::Tag);
        }
    }
}

/// The entry of a function that makes tail calls and never has a frame of its own.
pub(super) fn forward_always(encoder: &mut Encoder) {
    encoder.code.sink().global_get(encoder.context.layout.fixed(Fixed::State));
    forward_if(encoder);
}

fn forward_if(encoder: &mut Encoder) {
    let (body, code) = (encoder.body, &mut encoder.code);
    let forward = Helper::Forward(body[body[Label::FUNCTION].results].to_vec());
    code.sink().if_(BlockType::Empty);
    code.symbolic(|sink, function| sink.return_call(function), Symbol::Function(forward)).sink().end();
}

/// The hierarchy of a reference type.
pub(super) fn top(context: &Context, ty: ValType) -> AbstractHeapType {
    match ty {
        ValType::Ref(reference) => context.input.types.top(reference.heap_type),
        _ => AbstractHeapType::Any,
    }
}

//! The code that saves a function's frame and restores it.

use wasm_encoder::{BlockType, Instruction, RefType, ValType};

use super::Writer;
use crate::ir::{Code, Encoder, Helper, Label, NUMBERS, Symbol};
use crate::layout::Fixed;

impl Writer<'_> {
    /// Leaves the site's number on the stack.
    pub(super) fn restore_frame(&mut self) {
        if self.forwards {
            self.encoder.code.call_runtime("next_function").sink().i32_const(self.index as i32).i32_ne();
            forward_if(&mut self.encoder);
        }
        let (body, code) = (self.encoder.body, &mut self.encoder.code);
        code.sink().i32_const(self.index as i32);
        for (chunk, slots) in &self.plan.frame.chunks {
            code.call(Helper::Restore(*chunk));
            slots.iter().rev().for_each(|slot| set_all(code, slot));
        }
        for &(local, stash) in &self.plan.late.stashed {
            let stash = Symbol::Stash(body.locals[local as usize], stash);
            code.symbolic(|sink, global| sink.local_get(local).global_set(global), stash);
        }
        for (batch, locals) in self.plan.frame.references.iter().rev() {
            code.call(Helper::Fetch(*batch));
            for &local in locals {
                let ValType::Ref(RefType { nullable, heap_type }) = body.locals[local as usize] else {
                    continue;
                };
                if heap_type != batch.ty().heap_type {
                    code.sink().ref_cast_nullable(heap_type);
                }
                // Other saved locals are declared nullable.
                if !nullable && (local as usize) < body.params {
                    code.sink().ref_as_non_null();
                }
                code.sink().local_set(local);
            }
        }
    }

    /// Sets the locals that wait for the head of this region.
    pub(super) fn restore_late(&mut self, region: usize) {
        for &(local, stash) in &self.plan.late.at_heads[region] {
            let stash = Symbol::Stash(self.encoder.body.locals[local as usize], stash);
            self.encoder.code.symbolic(|sink, global| sink.global_get(global), stash).sink().local_set(local);
        }
    }

    /// Ends the block of each landing, and saves the frame at the last.
    pub(super) fn land(&mut self) {
        for (index, landing) in self.plan.landings.all[..self.landings.len()].iter().enumerate().rev() {
            self.encoder.end();
            let types = &self.encoder.body.locals;
            for ty in NUMBERS {
                let of_type = landing.cleared.iter().filter(|&&local| types[local as usize] == ty);
                if let locals @ [_, ..] = &of_type.copied().collect::<Vec<_>>()[..] {
                    set_all(self.encoder.code.placeholders(&[ty]), locals);
                }
            }
            if index == 0 {
                self.save_frame(false);
            } else if landing.parent + 1 != index {
                self.encoder.branch(Instruction::Br, self.landings[landing.parent]);
            }
        }
    }

    /// Takes the site's number from the stack, if there are several. Leaves the function's results,
    /// perhaps on top of a spare value if a `return` follows.
    pub(super) fn save_frame(&mut self, return_follows: bool) {
        let (context, body, code) = (self.encoder.context, self.encoder.body, &mut self.encoder.code);
        for (batch, locals) in &self.plan.frame.references {
            locals.iter().for_each(|&local| _ = code.sink().local_get(local));
            code.call(Helper::Keep(*batch));
        }
        for (chunk, slots) in self.plan.frame.chunks.iter().rev() {
            for (position, &local) in slots.iter().flat_map(|slot| slot.iter().enumerate()) {
                let mut sink = code.sink();
                sink.local_get(local);
                match (position, chunk.ty) {
                    (0, _) => {}
                    (_, ValType::I64) => _ = sink.i64_or(),
                    _ => _ = sink.i32_or(),
                }
            }
            if chunk.is_head {
                code.sink().i32_const(self.index as i32);
            }
            let is_only_site = chunk.is_head && !self.is_numbered;
            code.call(if is_only_site { Helper::SaveOnlySite(*chunk) } else { Helper::Save(*chunk) });
        }

        // The last helper has left a zero.
        match &body[body[Label::FUNCTION].results] {
            results if !context.analysis.inhabited.all(&context.input.types, results) => {
                code.symbolic(|sink, tag| sink.throw(tag), Symbol::Tag)
            }
            [first, others @ ..] if !first.is_reference() => code.convert_i32(*first).placeholders(others),
            results => {
                if !return_follows {
                    code.sink().drop();
                }
                code.placeholders(results)
            }
        };
    }
}

/// Moves the value on the stack to each of `locals`.
fn set_all(code: &mut Code, locals: &[u32]) {
    if let [others @ .., last] = locals {
        others.iter().for_each(|&local| _ = code.sink().local_tee(local));
        code.sink().local_set(*last);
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

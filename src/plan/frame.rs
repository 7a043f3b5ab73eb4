//! Lays out a function's frame as chunks, each of which one shared helper saves and another restores.

use std::collections::BTreeMap;

use wasm_encoder::{AbstractHeapType, HeapType, RefType, ValType};

use super::usage::{Set, Usage};
use crate::Context;
use crate::ir::Body;

/// More slots in a chunk mean fewer calls, but more kinds of helper, and larger ones.
const I32S_IN_CHUNK: usize = 10;
const OTHERS_IN_CHUNK: usize = 4;
const REFERENCES_IN_BATCH: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Chunk {
    pub ty: ValType,
    pub count: u32,
    /// The chunk at the top of a frame also says which function and site the frame belongs to.
    pub is_head: bool,
}

/// References of one hierarchy that a helper keeps, and another fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Batch {
    pub top: AbstractHeapType,
    pub count: u32,
}

/// The locals that share one number in the frame. No site needs more than one, and it clears the others.
pub(crate) type Slot = Vec<u32>;

pub(crate) struct Frame {
    /// In the order in which they are restored, the head first.
    pub chunks: Vec<(Chunk, Vec<Slot>)>,
    /// The locals that go to the reference tables instead.
    pub references: Vec<(Batch, Vec<u32>)>,
}

impl Frame {
    pub(super) fn new(context: &Context, body: &Body, saved: &[bool], usage: &Usage) -> Frame {
        let saved = || (0..).zip(&body.locals).filter(|&(local, _)| saved[local as usize]);
        let slots = |wanted: ValType| {
            let locals = saved().filter(|&(_, &ty)| ty == wanted).map(|(local, _)| local);
            match wanted {
                ValType::I32 | ValType::I64 => share(usage, locals),
                _ => locals.map(|local| vec![local]).collect(),
            }
        };
        let chunk =
            |ty, slots: &[Slot], is_head| (Chunk { ty, count: slots.len() as u32, is_head }, slots.to_vec());

        let i32s = slots(ValType::I32);
        let (in_head, rest) = i32s.split_at(i32s.len() % I32S_IN_CHUNK);
        let mut chunks = vec![chunk(ValType::I32, in_head, true)];
        chunks.extend(rest.chunks(I32S_IN_CHUNK).map(|slots| chunk(ValType::I32, slots, false)));
        for ty in [ValType::I64, ValType::F32, ValType::F64, ValType::V128] {
            chunks.extend(slots(ty).chunks(OTHERS_IN_CHUNK).map(|slots| chunk(ty, slots, false)));
        }
        // A local of a bottom type is null before and after.
        let types = &context.input.types;
        let mut by_top = BTreeMap::<_, Vec<_>>::new();
        for (local, ty) in saved() {
            if let ValType::Ref(RefType { heap_type, .. }) = *ty
                && !types.is_bottom(heap_type)
            {
                by_top.entry(types.top(heap_type)).or_default().push(local);
            }
        }
        let references = by_top.iter().flat_map(|(&top, locals)| {
            locals
                .chunks(REFERENCES_IN_BATCH)
                .map(move |locals| (Batch { top, count: locals.len() as u32 }, locals.to_vec()))
        });
        Frame { chunks, references: references.collect() }
    }

    pub fn slot_count(&self) -> usize {
        self.chunks.iter().map(|(_, slots)| slots.len()).sum()
    }
}

/// Gives each of `locals` a slot. Integers can share one, since `or` merges a value with zeros.
fn share(usage: &Usage, locals: impl Iterator<Item = u32>) -> Vec<Slot> {
    let (mut own, mut shared) = (Vec::new(), Vec::<Set>::new());
    for local in locals {
        let Some(member) = usage.member(local) else {
            own.push(vec![local]);
            continue;
        };
        let needing = usage.at_sites.iter().filter(|&needed| needed & member != 0);
        let conflicts = needing.fold(0, |all, needed| all | needed);
        match shared.iter_mut().find(|members| **members & conflicts == 0) {
            Some(members) => *members |= member,
            None => shared.push(member),
        }
    }
    own.extend(shared.into_iter().map(|members| usage.members(members).collect()));
    own
}

impl Batch {
    pub fn ty(self) -> RefType {
        RefType { nullable: true, heap_type: HeapType::Abstract { shared: false, ty: self.top } }
    }
}

impl Chunk {
    pub fn slot_bytes(self) -> u32 {
        match self.ty {
            ValType::I64 | ValType::F64 => 8,
            ValType::V128 => 16,
            _ => 4,
        }
    }

    /// Its size in the buffer: a whole number of pointers, so that saved pointers stay aligned.
    pub fn bytes(self, pointer_bytes: u32, keeps_references: bool) -> u32 {
        let handle = if keeps_references { 8 } else { 0 };
        let trailer = if self.is_head { handle + 4 } else { 0 };
        (self.count * self.slot_bytes() + trailer).next_multiple_of(pointer_bytes)
    }
}

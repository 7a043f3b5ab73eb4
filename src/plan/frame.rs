//! Lays out a function's frame as chunks, each of which one shared helper saves and another restores.

use wasm_encoder::ValType;

use crate::Context;
use crate::ir::Body;

/// More locals in a chunk mean fewer calls, but more kinds of helper, and larger ones.
const I32S_IN_CHUNK: usize = 12;
const OTHERS_IN_CHUNK: usize = 4;

/// A site passes its number less this, since the constants from -64 to 63 take one byte.
pub(crate) const SITE_BIAS: i32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Chunk {
    pub ty: ValType,
    pub count: u32,
    /// The chunk at the top of a frame also says which function and site the frame belongs to.
    pub head: Option<Head>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    /// The function has one site, so it passes no number.
    OnlySite,
    NumberedSite,
}

pub(crate) struct Frame {
    /// In the order in which they are restored, the head first.
    pub chunks: Vec<(Chunk, Vec<u32>)>,
    /// The locals that go to the reference tables instead.
    pub references: Vec<u32>,
}

impl Frame {
    pub(super) fn new(context: &Context, body: &Body, saved: &[bool]) -> Frame {
        let of = |is_wanted: &dyn Fn(ValType) -> bool| -> Vec<u32> {
            let locals = (0..).zip(&body.locals).zip(saved);
            locals.filter(|&((_, &ty), &saved)| saved && is_wanted(ty)).map(|((local, _), _)| local).collect()
        };
        let chunk =
            |ty, locals: &[u32], head| (Chunk { ty, count: locals.len() as u32, head }, locals.to_vec());

        let i32s = of(&|ty| ty == ValType::I32);
        let (in_head, rest) = i32s.split_at(i32s.len() % I32S_IN_CHUNK);
        let head = if body.sites.len() == 1 { Head::OnlySite } else { Head::NumberedSite };
        let mut chunks = vec![chunk(ValType::I32, in_head, Some(head))];
        chunks.extend(rest.chunks(I32S_IN_CHUNK).map(|locals| chunk(ValType::I32, locals, None)));
        for wanted in [ValType::I64, ValType::F32, ValType::F64, ValType::V128] {
            chunks.extend(
                of(&|ty| ty == wanted).chunks(OTHERS_IN_CHUNK).map(|locals| chunk(wanted, locals, None)),
            );
        }
        // A local of a bottom type is null before and after.
        let types = &context.input.types;
        let references = of(&|ty| matches!(ty, ValType::Ref(ty) if !types.is_bottom(ty.heap_type)));
        Frame { chunks, references }
    }
}

impl Chunk {
    pub fn local_bytes(self) -> u32 {
        match self.ty {
            ValType::I64 | ValType::F64 => 8,
            ValType::V128 => 16,
            _ => 4,
        }
    }

    /// Its size in the buffer: a whole number of pointers, so that saved pointers stay aligned.
    pub fn bytes(self, pointer_bytes: u32, keeps_references: bool) -> u32 {
        let handle = if keeps_references { 8 } else { 0 };
        let trailer = if self.head.is_some() { handle + 4 } else { 0 };
        (self.count * self.local_bytes() + trailer).next_multiple_of(pointer_bytes)
    }
}

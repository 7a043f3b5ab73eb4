//! Encoded instructions, with holes for indices that are not known yet.
//!
//! Functions are rewritten in parallel and each asks for the helpers that it wants. Only then are
//! helpers numbered, so a module gets none that it does not use.

use wasm_encoder::{Encode, HeapType, InstructionSink, ValType};

use crate::plan::{Batch, Chunk};
use crate::read::{Signature, Types};

/// A function body: the declaration of its locals, then its instructions.
#[derive(Default)]
pub(crate) struct Code {
    pub bytes: Vec<u8>,
    /// Where an index belongs, in ascending order.
    pub holes: Vec<(u32, Symbol)>,
    /// For instructions that come from the input: their position here, and their offset there.
    pub origins: Vec<(u32, u32)>,
    /// The positions of conditional branches, and whether each is likely to be taken.
    pub hints: Vec<(u32, bool)>,
}

/// Something that the rewriter adds to the module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Symbol {
    Function(Helper),
    /// A helper whose reference is taken, and which must therefore be declared.
    FunctionReference(Helper),
    /// A global or table of the runtime, by its name there.
    Global(String),
    Table(String),
    /// The global that caches a placeholder.
    PlaceholderGlobal(HeapType),
    /// A global that holds a number from a rewind's entry into a function to the head of a loop.
    Stash(ValType, u32),
    /// The global that tells a snapshot that a segment has been dropped.
    Dropped(super::Segment),
    /// The tag that unwinds a function which has nothing that it could return.
    Tag,
    /// Types for the placeholders of `(ref struct)` and `(ref array)`.
    EmptyStruct,
    ByteArray,
    Type(Signature),
    BlockType(Signature),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Helper {
    /// A function of the runtime, by its name there.
    Runtime(String),
    Save(Chunk),
    SaveOnlySite(Chunk),
    Restore(Chunk),
    Keep(Batch),
    Fetch(Batch),
    /// Returns some non-null value of this type.
    Placeholder(HeapType),
    /// The function in which this one resumes: its copy, or else itself.
    Resumer(u32),
    /// What the host calls for this function, which a `longjmp` might leave.
    Entry(u32),
    /// A function of this type that is never called.
    Stub(u32),
    /// Continues a rewind in whichever function, with these results, the next frame belongs to.
    Forward(Vec<ValType>),
}

impl Code {
    /// Starts a body whose locals, after the parameters, have these types.
    pub fn with_locals(locals: &[ValType]) -> Code {
        let mut code = Code::default();
        locals.chunk_by(PartialEq::eq).count().encode(&mut code.bytes);
        for group in locals.chunk_by(PartialEq::eq) {
            group.len().encode(&mut code.bytes);
            group[0].encode(&mut code.bytes);
        }
        code
    }

    pub fn sink(&mut self) -> InstructionSink<'_> {
        InstructionSink::new(&mut self.bytes)
    }

    pub fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn hole(&mut self, symbol: Symbol) {
        self.holes.push((self.position(), symbol));
    }

    /// Adds the instruction that `encode` writes, with `symbol` in place of its last index.
    pub fn symbolic(
        &mut self,
        encode: impl for<'s, 'b> FnOnce(&'s mut InstructionSink<'b>, u32) -> &'s mut InstructionSink<'b>,
        symbol: Symbol,
    ) -> &mut Self {
        encode(&mut self.sink(), 0);
        self.bytes.pop();
        self.hole(symbol);
        self
    }

    pub fn call(&mut self, helper: Helper) -> &mut Self {
        self.symbolic(|sink, index| sink.call(index), Symbol::Function(helper))
    }

    pub fn call_runtime(&mut self, name: &str) -> &mut Self {
        self.call(Helper::Runtime(name.into()))
    }

    /// Adds the opcode of a construct, and its type.
    pub fn open(&mut self, opcode: u8, params: &[ValType], results: &[ValType], types: &Types) {
        self.bytes.push(opcode);
        match (params, results) {
            ([], []) => wasm_encoder::BlockType::Empty.encode(&mut self.bytes),
            ([], [result]) => result.encode(&mut self.bytes),
            _ => {
                let signature = Signature::new(params, results);
                match types.find(&signature) {
                    Some(index) => i64::from(index).encode(&mut self.bytes),
                    None => self.hole(Symbol::BlockType(signature)),
                }
            }
        }
    }

    /// Marks the `if` or `br_if` that comes next as unlikely to be taken.
    pub fn unlikely(&mut self) -> &mut Self {
        self.hints.push((self.position(), false));
        self
    }

    /// Leaves a value of each of `types`, for a caller or callee that will not look at them.
    pub fn placeholders(&mut self, types: &[ValType]) -> &mut Self {
        for ty in types {
            match *ty {
                ValType::I64 => _ = self.sink().i64_const(0),
                ValType::Ref(ty) if ty.nullable => _ = self.sink().ref_null(ty.heap_type),
                ValType::Ref(ty) => _ = self.call(Helper::Placeholder(ty.heap_type)),
                // Shorter than their own constants.
                number => {
                    self.sink().i32_const(0);
                    self.convert_i32(number);
                }
            }
        }
        self
    }

    /// Turns an `i32` into a number of any type. Zero stays zero.
    pub fn convert_i32(&mut self, number: ValType) -> &mut Self {
        match number {
            ValType::I64 => _ = self.sink().i64_extend_i32_s(),
            ValType::F32 => _ = self.sink().f32_reinterpret_i32(),
            ValType::F64 => _ = self.sink().f64_convert_i32_s(),
            ValType::V128 => _ = self.sink().i32x4_splat(),
            ValType::I32 | ValType::Ref(_) => {}
        }
        self
    }
}

/// The opcodes that are written or read as bytes.
pub(crate) mod opcode {
    pub const BLOCK: u8 = 0x02;
    pub const LOOP: u8 = 0x03;
    pub const IF: u8 = 0x04;
    pub const TRY: u8 = 0x06;
    pub const BR_IF: u8 = 0x0d;
    pub const CALL_INDIRECT: u8 = 0x11;
    pub const TRY_TABLE: u8 = 0x1f;
}

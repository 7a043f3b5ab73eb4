//! What every pass can read.

use wasm_encoder::{HeapType, RefType, ValType};

use crate::Options;
use crate::analyse::Analysis;
use crate::ir::Callee;
use crate::layout::Layout;
use crate::read::{Input, Signature};

pub(crate) struct Context<'a> {
    pub input: &'a Input<'a>,
    pub analysis: &'a Analysis,
    pub options: &'a Options,
    pub layout: Layout,
    /// No index changes, so code that is not instrumented can be copied.
    pub keeps_indices: bool,
    /// Some section refers to code by its offset, so each instruction's move is recorded.
    pub tracks_origins: bool,
    pub has_dwarf: bool,
    /// What each thunk calls, in the order of their indices.
    pub thunks: Vec<Callee>,
}

impl<'a> Context<'a> {
    pub fn new(input: &'a Input<'a>, analysis: &'a Analysis, options: &'a Options) -> Self {
        let layout = Layout::new(input, analysis, options);
        let has_dwarf = input.custom(".debug_info").is_some();
        Context {
            input,
            analysis,
            options,
            keeps_indices: layout.keeps_indices(input),
            layout,
            tracks_origins: has_dwarf
                || options.source_map.is_some()
                || input.custom(crate::write::HINTS_SECTION).is_some(),
            has_dwarf,
            thunks: analysis.tail_calls.thunks.keys().copied().collect(),
        }
    }

    pub fn exports_memory(&self) -> bool {
        self.analysis.memory.added_pages.is_some() || self.options.export_memory
    }

    pub fn exposes_state(&self) -> bool {
        self.options.snapshots || self.options.preempt
    }

    /// The stack pointer's index in the output, and its type.
    pub fn stack_pointer(&self) -> Option<(u32, ValType)> {
        let global = self.analysis.stack.pointer()?;
        Some((self.layout.global(global), self.input.globals[global as usize].val_type))
    }

    pub fn name(&self, function: u32) -> Option<&str> {
        self.analysis.names.get(function as usize)?.as_deref()
    }

    /// What the thunk with this index calls, if it is a thunk.
    pub fn thunk(&self, function: u32) -> Option<Callee> {
        self.thunks.get((function as usize).checked_sub(self.input.functions.len())?).copied()
    }

    /// The signature of a function of the input, or of a thunk.
    pub fn signature(&self, function: u32) -> Signature {
        self.call_signature(self.thunk(function).unwrap_or(Callee::Direct(function)))
    }

    /// What a call takes, with the table index or the reference, and what it leaves.
    pub fn call_signature(&self, callee: Callee) -> Signature {
        let (ty, selector) = match callee {
            Callee::Direct(function) => return self.input.signature(function).clone(),
            Callee::Pause => return Signature::default(),
            Callee::Table { table, ty } => (ty, self.input.table_index(table)),
            Callee::Reference { ty } => {
                (ty, ValType::Ref(RefType { nullable: true, heap_type: HeapType::Concrete(ty) }))
            }
        };
        let mut signature = self.input.types.signature(ty).clone();
        signature.params.push(selector);
        signature
    }
}

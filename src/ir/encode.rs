//! Encodes the ordinary instructions of a [`Body`].

use wasm_encoder::{Encode, Instruction, RefType, ValType};

use super::{Body, Callee, Catch, Code, Kind, Label, Op, Shape, Symbol, Trap, opcode};
use crate::Context;
use crate::layout::Fixed;

pub(crate) struct Encoder<'a> {
    pub context: &'a Context<'a>,
    pub body: &'a Body,
    pub code: Code,
    /// Non-nullable locals that are declared nullable, and so need an assertion when read.
    relaxed: Vec<bool>,
    /// How many constructs are open, and how many were when each label was opened.
    depth: u32,
    opened_at: Vec<u32>,
}

impl<'a> Encoder<'a> {
    pub fn new(context: &'a Context<'a>, body: &'a Body, relaxed: Vec<bool>) -> Self {
        let declared = body.locals.iter().zip(&relaxed).skip(body.params).map(|pair| match pair {
            (&ValType::Ref(ty), true) => ValType::Ref(RefType { nullable: true, ..ty }),
            (&ty, _) => ty,
        });
        let mut code = Code::with_locals(&declared.collect::<Vec<_>>());
        code.bytes.reserve(body.ops.len() * 3);
        Encoder { context, body, code, relaxed, depth: 0, opened_at: vec![0; body.labels.len()] }
    }

    /// The depth of `label` from here.
    pub fn depth(&self, label: Label) -> u32 {
        self.depth - self.opened_at[label.index()]
    }

    pub fn op(&mut self, op: &Op) {
        let Context { input, layout, .. } = self.context;
        self.note_origin(op);
        match op.kind {
            Kind::Copied { len, .. } => {
                self.code.bytes.extend_from_slice(&input.bytes[op.origin as usize..][..len as usize]);
            }
            Kind::Generated { index, .. } => {
                self.body.generated[index as usize].encode(&mut self.code.bytes);
            }
            Kind::LocalGet(local) | Kind::IgnoredGet(local) => self.get(local),
            Kind::LocalSet(local) => _ = self.code.sink().local_set(local),
            Kind::LocalTee(local) => {
                self.code.sink().local_tee(local);
                self.assert_not_null(local);
            }
            Kind::GlobalGet { global, .. } => _ = self.code.sink().global_get(layout.global(global)),
            Kind::GlobalSet(global) => _ = self.code.sink().global_set(layout.global(global)),
            Kind::RefFunc(function) => _ = self.code.sink().ref_func(layout.reference(function)),
            Kind::DropSegment(segment) => {
                segment.drop(&mut self.code.sink());
                if self.context.exposes_state() {
                    self.code.symbolic(
                        |sink, global| sink.i32_const(1).global_set(global),
                        Symbol::Dropped(segment),
                    );
                }
            }
            Kind::Junk => _ = self.code.placeholders(&self.body[op.pushes]),
            Kind::Call(callee) => self.call(callee),
            Kind::ReturnCall(callee) => self.return_call(callee),

            Kind::Open(label) => self.open(label),
            Kind::Else(_) => _ = self.code.sink().else_(),
            Kind::Catch(_, Some(tag)) => _ = self.code.sink().catch(tag),
            Kind::Catch(_, None) => _ = self.code.sink().catch_all(),
            Kind::End(_) => self.end(),
            Kind::Delegate(_, target) => {
                self.depth -= 1;
                self.branch(Instruction::Delegate, target);
            }
            Kind::Rethrow(label) => self.branch(Instruction::Rethrow, label),
            Kind::Br(label) => self.branch(Instruction::Br, label),
            Kind::BrIf(label) => self.branch(Instruction::BrIf, label),
            Kind::BrTable(index) => {
                let labels = self.body.br_tables[index as usize].iter();
                let mut depths: Vec<_> = labels.map(|&label| self.depth(label)).collect();
                let default = depths.pop().unwrap_or_default();
                self.code.sink().br_table(depths, default);
            }
            Kind::BrOn { index, label } => self.branch_on(index, label),
            Kind::Return => _ = self.code.sink().return_(),
            Kind::Likely => self.code.hints.push((self.code.position(), true)),

            Kind::RefuseUnwind { trap, entry_state } => self.refuse_unwind(trap, entry_state),

            // The instrumentation, which `rewrite` encodes itself.
            Kind::Nop | Kind::Resume | Kind::Site(_) | Kind::Dispatch(_) => {}
        }
    }

    fn refuse_unwind(&mut self, trap: Trap, entry_state: Option<u32>) {
        self.code.sink().global_get(self.context.layout.fixed(Fixed::State));
        if let Some(local) = entry_state {
            self.code.sink().local_get(local).i32_ne();
        }
        self.code.sink().if_(wasm_encoder::BlockType::Empty);
        self.code.call_runtime(match trap {
            Trap::InLegacyHandler => "trap_suspended_in_legacy_handler",
            Trap::NotInstrumented => "trap_caller_cannot_suspend",
        });
        self.code.sink().end();
    }

    pub fn note_origin(&mut self, op: &Op) {
        if self.context.tracks_origins && op.origin != 0 {
            self.code.origins.push((self.code.position(), op.origin));
        }
    }

    pub fn get(&mut self, local: u32) {
        self.code.sink().local_get(local);
        self.assert_not_null(local);
    }

    fn assert_not_null(&mut self, local: u32) {
        if self.relaxed[local as usize] {
            self.code.sink().ref_as_non_null();
        }
    }

    pub fn open(&mut self, label: Label) {
        let (body, types) = (self.body, &self.context.input.types);
        let construct = &body[label];
        let opcode = match construct.shape {
            Shape::Block => opcode::BLOCK,
            Shape::Loop => opcode::LOOP,
            Shape::If => opcode::IF,
            Shape::Try => opcode::TRY,
            Shape::TryTable(_) => opcode::TRY_TABLE,
        };
        self.code.open(opcode, &body[construct.params], &body[construct.results], types);
        if let Shape::TryTable(catches) = &construct.shape {
            let catches: Vec<_> = catches.iter().map(|&catch| self.catch(catch)).collect();
            catches.encode(&mut self.code.bytes);
        }
        self.depth += 1;
        self.opened_at[label.index()] = self.depth;
    }

    pub fn end(&mut self) {
        self.code.sink().end();
        self.depth = self.depth.saturating_sub(1);
    }

    fn catch(&self, catch: Catch) -> wasm_encoder::Catch {
        let label = self.depth(catch.label);
        match (catch.tag, catch.passes_exception) {
            (Some(tag), false) => wasm_encoder::Catch::One { tag, label },
            (Some(tag), true) => wasm_encoder::Catch::OneRef { tag, label },
            (None, false) => wasm_encoder::Catch::All { label },
            (None, true) => wasm_encoder::Catch::AllRef { label },
        }
    }

    #[inline]
    pub fn branch(&mut self, instruction: impl FnOnce(u32) -> Instruction<'static>, label: Label) {
        instruction(self.depth(label)).encode(&mut self.code.bytes);
    }

    fn branch_on(&mut self, index: u32, label: Label) {
        let mut instruction = self.body.generated[index as usize].clone();
        if let Instruction::BrOnNull(relative_depth)
        | Instruction::BrOnNonNull(relative_depth)
        | Instruction::BrOnCast { relative_depth, .. }
        | Instruction::BrOnCastFail { relative_depth, .. } = &mut instruction
        {
            *relative_depth = self.depth(label);
        }
        instruction.encode(&mut self.code.bytes);
    }

    pub fn call(&mut self, callee: Callee) {
        let layout = &self.context.layout;
        match callee {
            Callee::Direct(function) => _ = self.code.sink().call(layout.function(function)),
            Callee::Table { table, ty } => _ = self.code.sink().call_indirect(table, ty),
            Callee::Reference { ty } => _ = self.code.sink().call_ref(ty),
            Callee::Pause => _ = self.code.call_runtime("pause"),
        }
    }

    fn return_call(&mut self, callee: Callee) {
        let mut sink = self.code.sink();
        match callee {
            Callee::Direct(function) => sink.return_call(self.context.layout.function(function)),
            Callee::Table { table, ty } => sink.return_call_indirect(table, ty),
            Callee::Reference { ty } => sink.return_call_ref(ty),
            Callee::Pause => sink.unreachable(),
        };
    }
}

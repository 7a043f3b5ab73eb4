//! Makes instructions with the right effect on the operand stack.

use std::ops::{Index, IndexMut};

use wasm_encoder::{Instruction, ValType};

use super::{Body, Construct, Effect, Kind, Label, Op, Shape, TypeList};
use crate::read::Signature;

/// At the start of every body's types, so that the commonest lists need no lookup.
pub(crate) const NUMBERS: [ValType; 5] =
    [ValType::I32, ValType::I64, ValType::F32, ValType::F64, ValType::V128];

impl Body {
    /// A function with no instructions yet, not even its `End`.
    pub fn new(signature: &Signature) -> Body {
        let mut body = Body {
            locals: signature.params.clone(),
            params: signature.params.len(),
            labels: Vec::new(),
            ops: Vec::new(),
            generated: Vec::new(),
            br_tables: Vec::new(),
            sites: Vec::new(),
            scratch: Vec::new(),
            types: NUMBERS.to_vec(),
            interned: Default::default(),
        };
        let results = body.list(&signature.results);
        body.label(Shape::Block, TypeList::default(), results);
        body
    }

    #[inline]
    pub fn list(&mut self, types: &[ValType]) -> TypeList {
        let start = match types {
            [] => return TypeList::default(),
            [ValType::I32] => 0,
            [ValType::I64] => 1,
            [ValType::F32] => 2,
            [ValType::F64] => 3,
            [ValType::V128] => 4,
            _ => return self.intern(types),
        };
        TypeList { start, len: 1 }
    }

    fn intern(&mut self, types: &[ValType]) -> TypeList {
        if let Some(&list) = self.interned.get(types) {
            return list;
        }
        let list = TypeList { start: self.types.len() as u32, len: types.len() as u32 };
        self.types.extend_from_slice(types);
        self.interned.insert(types.to_vec(), list);
        list
    }

    pub fn label(&mut self, shape: Shape, params: TypeList, results: TypeList) -> Label {
        self.labels.push(Construct { shape, params, results, has_site: [false; 2], is_hoisted: false });
        Label(self.labels.len() as u32 - 1)
    }

    /// A label of a construct that neither takes nor leaves a value.
    pub fn plain_label(&mut self, shape: Shape) -> Label {
        self.label(shape, TypeList::default(), TypeList::default())
    }

    pub fn local(&mut self, ty: ValType) -> u32 {
        self.locals.push(ty);
        self.locals.len() as u32 - 1
    }

    /// The one local of this type for values that are needed only until the next call returns.
    pub fn scratch(&mut self, ty: ValType) -> u32 {
        if let Some(&local) = self.scratch.iter().find(|&&local| self.locals[local as usize] == ty) {
            return local;
        }
        let local = self.local(ty);
        self.scratch.push(local);
        local
    }

    pub fn op(&mut self, kind: Kind, pops: usize, pushes: &[ValType]) -> Op {
        Op { kind, pops: pops as u32, pushes: self.list(pushes), origin: 0 }
    }

    pub fn get(&mut self, local: u32) -> Op {
        self.op(Kind::LocalGet(local), 0, &[self.locals[local as usize]])
    }

    pub fn set(&self, local: u32) -> Op {
        Op { pops: 1, ..Op::marker(Kind::LocalSet(local)) }
    }

    pub fn tee(&mut self, local: u32) -> Op {
        self.op(Kind::LocalTee(local), 1, &[self.locals[local as usize]])
    }

    pub fn generate(
        &mut self,
        instruction: Instruction<'static>,
        effect: Effect,
        pops: usize,
        pushes: &[ValType],
    ) -> Op {
        self.generated.push(instruction);
        self.op(Kind::Generated { index: self.generated.len() as u32 - 1, effect }, pops, pushes)
    }

    pub fn unreachable(&mut self) -> Op {
        self.generate(Instruction::Unreachable, Effect::Trap, 0, &[])
    }

    pub fn open(&self, label: Label) -> Op {
        let Construct { ref shape, params, .. } = self[label];
        let pops = params.len + u32::from(*shape == Shape::If);
        Op { kind: Kind::Open(label), pops, pushes: params, origin: 0 }
    }

    pub fn end(&self, label: Label) -> Op {
        let results = self[label].results;
        Op { kind: Kind::End(label), pops: results.len, pushes: results, origin: 0 }
    }

    /// The values that a branch to `label` carries.
    pub fn carried(&self, label: Label) -> TypeList {
        if self[label].shape == Shape::Loop { self[label].params } else { self[label].results }
    }

    pub fn br(&self, label: Label) -> Op {
        Op { pops: self.carried(label).len, ..Op::marker(Kind::Br(label)) }
    }

    /// A conditional branch to a label that carries nothing.
    pub fn br_if(&self, label: Label) -> Op {
        Op { pops: 1, ..Op::marker(Kind::BrIf(label)) }
    }

    /// Whether control can run on from the last instruction.
    pub fn falls_through(&self) -> bool {
        !self.ops.last().is_some_and(|op| op.kind.is_terminator())
    }

    /// Adds a branch to `label`, unless this place cannot be reached.
    pub fn leave_to(&mut self, label: Label) {
        if self.falls_through() {
            self.ops.push(self.br(label));
        }
    }

    /// Changes where every branch and every `try_table` clause goes.
    pub fn map_branches(&mut self, map: impl Fn(Label) -> Label) {
        let direct = self.ops.iter_mut().filter_map(|op| match &mut op.kind {
            Kind::Br(label) | Kind::BrIf(label) | Kind::BrOn { label, .. } => Some(label),
            _ => None,
        });
        let catches = self.labels.iter_mut().filter_map(|construct| match &mut construct.shape {
            Shape::TryTable(catches) => Some(catches.iter_mut().map(|catch| &mut catch.label)),
            _ => None,
        });
        let all = direct.chain(self.br_tables.iter_mut().flatten()).chain(catches.flatten());
        all.for_each(|label| *label = map(*label));
    }

    /// Takes the instructions, for a pass that will write them back changed.
    pub fn take_ops(&mut self) -> Vec<Op> {
        let room = Vec::with_capacity(self.ops.len() + self.ops.len() / 4);
        std::mem::replace(&mut self.ops, room)
    }
}

impl Index<Label> for Body {
    type Output = Construct;

    fn index(&self, label: Label) -> &Construct {
        &self.labels[label.index()]
    }
}

impl IndexMut<Label> for Body {
    fn index_mut(&mut self, label: Label) -> &mut Construct {
        &mut self.labels[label.index()]
    }
}

impl Index<TypeList> for Body {
    type Output = [ValType];

    fn index(&self, list: TypeList) -> &[ValType] {
        &self.types[list.start as usize..][..list.len as usize]
    }
}

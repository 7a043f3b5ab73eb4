//! Turns each `setjmp` into a note in its buffer, and a place that the function can branch back to.
//!
//! The planner that makes suspensions reachable does the same for these sites. What comes out is
//! ordinary code again, so it can be made suspendable afterwards like any other.
//!
//! A buffer holds the activation's number, the site's, the stack pointer, and then the locals that are
//! live after a `setjmp` and may change. Those that do not fit are copied to other locals.

use wasm_encoder::Instruction::{
    self, GlobalGet, GlobalSet, I32Const, I32Eq, I32GtU, I64Add, I64Const, I64Eq,
};
use wasm_encoder::MemArg;
use wasm_encoder::ValType::{self, I32, I64};

use crate::error::describe_function;
use crate::ir::{Body, Effect, Kind, Label, Op, Shape, Site, TypeList, is_non_nullable};
use crate::layout::Fixed;
use crate::plan::{self, Region};
use crate::{Context, Error, Result};

/// The size of `jmp_buf` in musl, wasi-libc and Emscripten.
const BUFFER_BYTES: u64 = 156;
const ACTIVATION: u64 = 0;
const SITE: u64 = 8;
const STACK_POINTER: u64 = 12;

/// The `setjmp`s of one function.
pub(super) struct Targets<'a> {
    context: &'a Context<'a>,
    /// The locals that hold this activation's number, the buffer, one more than the number of the
    /// site that is being jumped to or else 0, and what `setjmp` is to return there.
    activation: u32,
    buffer: u32,
    site: u32,
    value: u32,
    /// The locals that are noted in the buffer, with their offsets.
    noted: Vec<(u32, u64)>,
    /// For each site, the other locals and their copies.
    copies: Vec<Vec<(u32, u32)>>,
}

pub(super) fn lower<'a>(
    context: &'a Context<'a>,
    function: u32,
    body: &mut Body,
) -> Result<Option<Targets<'a>>> {
    plan::sites::mark(body, |body, op, _| match op.kind {
        Kind::Call(callee) if context.analysis.is_setjmp(callee) => {
            body.ops.push(Op { kind: Kind::Site(body.sites.len() as u32), ..op });
            body.sites.push(Site {
                callee,
                needs_arguments: false,
                unwinds_with_zero: false,
                kept_callee: None,
                catches_unwind: false,
                guard_depth: None,
            });
        }
        _ => body.ops.push(op),
    });
    if body.sites.is_empty() {
        return Ok(None);
    }
    let saved = plan::prepare(context, body);
    let regions = plan::hoist(context.input, body);
    let changes = changed_locals(body);
    let noted = (0..saved.len()).filter(|&local| saved[local] && changes[local]);
    let targets = Targets::new(context, body, noted.map(|local| local as u32));
    let may_be_unset = |&(local, _): &(u32, u32)| is_non_nullable(body.locals[local as usize]);
    if targets.copies.len() > 1 && targets.copies[0].iter().any(may_be_unset) {
        let function = describe_function(function, context.name(function));
        return Err(Error::Options(format!(
            "{function} keeps a non-nullable reference across one of several setjmps"
        )));
    }

    body.sites.clear();
    body.labels
        .iter_mut()
        .for_each(|construct| (construct.has_site, construct.is_hoisted) = ([false; 2], false));
    for op in body.take_ops() {
        match op.kind {
            Kind::Dispatch(region) => targets.dispatch(body, &regions.all[region as usize]),
            Kind::Site(site) => targets.setjmp(body, regions.site_numbers[site as usize], op),
            Kind::IgnoredGet(local) => body.ops.push(Op { kind: Kind::LocalGet(local), ..op }),
            Kind::Nop => {}
            _ => body.ops.push(op),
        }
    }
    Ok(Some(targets))
}

/// For each local, whether it is written after the first site, or in a loop round that.
fn changed_locals(body: &Body) -> Vec<bool> {
    let may_follow = |op: &&Op| match op.kind {
        Kind::Open(label) => body[label].shape == Shape::Loop && body[label].encloses_site(),
        kind => matches!(kind, Kind::Site(_)),
    };
    let mut changes = vec![false; body.locals.len()];
    for op in body.ops.iter().skip_while(|op| !may_follow(op)) {
        if let Kind::LocalSet(local) | Kind::LocalTee(local) = op.kind {
            changes[local as usize] = true;
        }
    }
    changes
}

fn emit(body: &mut Body, instruction: Instruction<'static>, pops: usize, pushes: &[ValType]) {
    let op = body.generate(instruction, Effect::Other, pops, pushes);
    body.ops.push(op);
}

fn get(body: &mut Body, local: u32) {
    let op = body.get(local);
    body.ops.push(op);
}

fn set(body: &mut Body, local: u32) {
    body.ops.push(body.set(local));
}

fn open_if(body: &mut Body, results: TypeList) -> Label {
    let label = body.label(Shape::If, TypeList::default(), results);
    body.ops.push(body.open(label));
    label
}

/// The load, the store and the size of a number.
fn access(ty: ValType, offset: u64) -> Option<(Instruction<'static>, Instruction<'static>, u64)> {
    use Instruction::*;
    let at = MemArg { offset, align: 2, memory_index: 0 };
    Some(match ty {
        ValType::I32 => (I32Load(at), I32Store(at), 4),
        ValType::I64 => (I64Load(at), I64Store(at), 8),
        ValType::F32 => (F32Load(at), F32Store(at), 4),
        ValType::F64 => (F64Load(at), F64Store(at), 8),
        ValType::V128 => (V128Load(at), V128Store(at), 16),
        ValType::Ref(_) => return None,
    })
}

impl<'a> Targets<'a> {
    fn new(context: &'a Context<'a>, body: &mut Body, locals: impl Iterator<Item = u32>) -> Self {
        let pointer = context.input.pointer();
        let (mut noted, mut others) = (Vec::new(), Vec::new());
        let mut offset =
            STACK_POINTER + context.stack_pointer().map_or(0, |(_, ty)| if ty == I64 { 8 } else { 4 });
        for local in locals {
            match access(body.locals[local as usize], offset) {
                Some((.., bytes)) if offset + bytes <= BUFFER_BYTES => {
                    noted.push((local, offset));
                    offset += bytes;
                }
                _ => others.push(local),
            }
        }
        // With too many locals the function is refused later, so copies stop short of taking all memory.
        let sites = body.sites.len();
        let others = &others[..others.len().min(crate::limits::FUNCTION_LOCALS as usize / sites + 1)];
        let mut copy = |&local: &u32| (local, body.local(body.locals[local as usize]));
        let copies = (0..sites).map(|_| others.iter().map(&mut copy).collect()).collect();
        let [activation, buffer, site, value] = [I64, pointer, I32, I32].map(|ty| body.local(ty));
        Targets { context, activation, buffer, site, value, noted, copies }
    }

    fn load(&self, body: &mut Body, ty: ValType, offset: u64) {
        get(body, self.buffer);
        access(ty, offset).into_iter().for_each(|(load, ..)| emit(body, load, 1, &[ty]));
    }

    fn store(&self, body: &mut Body, ty: ValType, offset: u64, value: impl FnOnce(&mut Body)) {
        get(body, self.buffer);
        value(body);
        access(ty, offset).into_iter().for_each(|(_, store, _)| emit(body, store, 2, &[]));
    }

    /// Gives the activation a number that no other has had.
    pub fn enter(&self, body: &mut Body) {
        let activations = self.context.layout.fixed(Fixed::Activations);
        emit(body, GlobalGet(activations), 0, &[I64]);
        emit(body, I64Const(1), 0, &[I64]);
        emit(body, I64Add, 2, &[I64]);
        set(body, self.activation);
        get(body, self.activation);
        emit(body, GlobalSet(activations), 1, &[]);
    }

    fn dispatch(&self, body: &mut Body, region: &Region) {
        region.blocks.iter().rev().for_each(|&block| body.ops.push(body.open(block)));
        if region.targets.iter().all(|target| target.label.is_none()) {
            return;
        }
        get(body, self.site);
        let head = open_if(body, TypeList::default());
        for target in region.targets.iter().skip(1).rev() {
            get(body, self.site);
            emit(body, I32Const(target.first_site as i32), 0, &[I32]);
            emit(body, I32GtU, 2, &[I32]);
            body.ops.push(body.br_if(target.label.unwrap_or(head)));
        }
        body.ops.extend([body.br(region.targets[0].label.unwrap_or(head)), body.end(head)]);
    }

    /// Stands for the call: it either arrives from a jump, or notes where it is.
    fn setjmp(&self, body: &mut Body, number: u32, call: Op) {
        (1..call.pops).for_each(|_| emit(body, Instruction::Drop, 1, &[]));
        body.ops.push(body.set(self.buffer).at(call.origin));
        get(body, self.site);
        let arrival = open_if(body, call.pushes);
        emit(body, I32Const(0), 0, &[I32]);
        set(body, self.site);
        get(body, self.value);

        body.ops.push(Op { pops: 1, ..Op::marker(Kind::Else(arrival)) });
        self.store(body, I64, ACTIVATION, |body| get(body, self.activation));
        self.store(body, I32, SITE, |body| emit(body, I32Const(number as i32 + 1), 0, &[I32]));
        if let Some((global, ty)) = self.context.stack_pointer() {
            self.store(body, ty, STACK_POINTER, |body| emit(body, GlobalGet(global), 0, &[ty]));
        }
        for &(local, offset) in &self.noted {
            self.store(body, body.locals[local as usize], offset, |body| get(body, local));
        }
        for &(local, copy) in &self.copies[number as usize] {
            get(body, local);
            set(body, copy);
        }
        emit(body, I32Const(0), 0, &[I32]);
        body.ops.push(body.end(arrival));
    }

    /// Takes a jump whose buffer this activation noted, and branches to `again`.
    pub fn land(&self, body: &mut Body, again: Label) {
        let [jump_buffer, jump_value] =
            [Fixed::JumpBuffer, Fixed::JumpValue].map(|fixed| self.context.layout.fixed(fixed));
        emit(body, GlobalGet(jump_buffer), 0, &[self.context.input.pointer()]);
        set(body, self.buffer);
        self.load(body, I64, ACTIVATION);
        get(body, self.activation);
        emit(body, I64Eq, 2, &[I32]);
        let is_ours = open_if(body, TypeList::default());

        emit(body, GlobalGet(jump_value), 0, &[I32]);
        set(body, self.value);
        emit(body, I32Const(0), 0, &[I32]);
        emit(body, GlobalSet(jump_value), 1, &[]);
        if let Some((global, ty)) = self.context.stack_pointer() {
            self.load(body, ty, STACK_POINTER);
            emit(body, GlobalSet(global), 1, &[]);
        }
        for &(local, offset) in self.noted.iter().chain(&[(self.site, SITE)]) {
            self.load(body, body.locals[local as usize], offset);
            set(body, local);
        }
        for (site, copies) in (1..).zip(&self.copies).filter(|(_, copies)| !copies.is_empty()) {
            get(body, self.site);
            emit(body, I32Const(site), 0, &[I32]);
            emit(body, I32Eq, 2, &[I32]);
            let is_this_site = open_if(body, TypeList::default());
            for &(local, copy) in copies {
                get(body, copy);
                set(body, local);
            }
            body.ops.push(body.end(is_this_site));
        }
        body.ops.extend([body.br(again), body.end(is_ours)]);
    }
}

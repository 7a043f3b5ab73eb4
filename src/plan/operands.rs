//! Empties the operand stack wherever a rewind has to enter.
//!
//! An *anchor* is a site, or the end of a construct that encloses one. A value that is on the stack
//! while control passes an anchor is taken off where it is made, and put back at the last anchor
//! before its use. If it can be made there just as well, its instructions move. Otherwise it waits
//! in a temporary.
//!
//! ```text
//! local.get $p                  call $size  local.set $t
//! call $size                    (resume)
//! i32.const 8                   local.get $p  local.get $t  i32.const 8
//! call $read   ;; a site        call $read
//! i32.store                     i32.store
//! ```
//!
//! Each value is decided once, when it is used, so the pass is linear however deep the stack is.

use rustc_hash::{FxHashMap, FxHashSet};
use wasm_encoder::ValType;

use crate::ir::{Body, Callee, Effect, Kind, Op};

/// A value on the operand stack.
#[derive(Clone, Copy)]
struct Value {
    /// The instructions that make it. Unless it is opaque, they do nothing else.
    first: u32,
    last: u32,
    /// Which of the last instruction's results it is.
    slot: u32,
    source: Source,
}

/// What a value is made from, from the easiest to move to the impossible.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Source {
    /// A constant or a local.
    Plain,
    /// Arithmetic on those. It must not move if it is live: a conservative collector has to find it.
    Computed,
    /// Memory or a global too. It can move only if its value during a rewind does not matter.
    Loaded,
    Opaque,
}

/// An arm of a construct: where its operands start, and its last two anchors.
#[derive(Default)]
struct Arm {
    base: usize,
    anchor: Option<u32>,
    previous_anchor: Option<u32>,
}

/// The order of the insertions between two instructions.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    TakeResult,
    PutBackUnderResults,
    PutBackResult,
    Resume,
    PutBackBeforeSite,
}

#[derive(Clone, Copy)]
enum Insertion {
    Op(Op),
    /// Stores or loads an entry of [`Pass::temporaries`].
    Store(usize),
    Load {
        temporary: usize,
        is_ignored: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Temporary {
    ty: ValType,
    /// Those that end up in the frame are kept apart, so that there are as few as possible.
    is_saved: bool,
}

/// Until the function has `spare_until` locals, each number that is saved waits in a new one.
pub(super) fn clear_stack(body: &mut Body, spare_until: usize) {
    let mut pass = Pass {
        last_write: vec![0; body.locals.len()],
        body,
        stack: Vec::new(),
        arm: Arm::default(),
        outer_arms: Vec::new(),
        last_effect: 0,
        insertions: Vec::new(),
        temporaries: Vec::new(),
        unstacked: FxHashSet::default(),
    };
    (0..pass.body.ops.len() as u32).for_each(|at| pass.step(at));
    pass.apply(spare_until);
}

struct Pass<'a> {
    body: &'a mut Body,
    stack: Vec<Value>,
    arm: Arm,
    outer_arms: Vec<Arm>,
    /// For each local, the last instruction that wrote it.
    last_write: Vec<u32>,
    /// The last instruction that a load cannot be moved past.
    last_effect: u32,
    /// Each with the instruction that it goes before, its phase, and its order in that phase.
    insertions: Vec<((u32, Phase, i64), Insertion)>,
    temporaries: Vec<Temporary>,
    /// The instructions whose upper results already go through temporaries.
    unstacked: FxHashSet<u32>,
}

impl Pass<'_> {
    fn step(&mut self, at: u32) {
        let op = self.body.ops[at as usize];
        let mut result = Value { first: at, last: at, slot: 0, source: Source::Opaque };
        match op.kind {
            Kind::LocalGet(_) | Kind::RefFunc(_) => result.source = Source::Plain,
            Kind::LocalSet(local) | Kind::LocalTee(local) => {
                self.consume(1);
                self.last_write[local as usize] = at;
                result.source = Source::Plain;
            }
            Kind::Copied { effect, .. } | Kind::Generated { effect, .. } | Kind::GlobalGet { effect, .. }
                if matches!(effect, Effect::Constant | Effect::Pure | Effect::Read | Effect::Drop) =>
            {
                result = self.expression(result, effect, op.pops as usize);
                self.consume(op.pops as usize);
            }
            _ => {
                self.control(at, op);
                self.last_effect = at;
            }
        }
        self.stack.extend((0..op.pushes.len).map(|slot| Value { slot, ..result }));
    }

    /// Extends `result` over its operands, if they lie just before it and can move too.
    fn expression(&self, mut result: Value, effect: Effect, operand_count: usize) -> Value {
        let opaque = result;
        result.source = match effect {
            Effect::Constant => Source::Plain,
            Effect::Pure => Source::Computed,
            _ => Source::Loaded,
        };
        for operand in self.stack.iter().rev().take(operand_count) {
            // A `local.tee` leaves its own operand behind, so it can only come first.
            let follows_tee = matches!(self.body.ops[result.first as usize].kind, Kind::LocalTee(_));
            // An address that was loaded may be different during a rewind, and trap.
            let is_unsafe_address = effect == Effect::Read && operand.source == Source::Loaded;
            if operand.last + 1 != result.first
                || operand.source == Source::Opaque
                || follows_tee
                || is_unsafe_address
            {
                return opaque;
            }
            result = Value { first: operand.first, source: result.source.max(operand.source), ..result };
        }
        result
    }

    fn control(&mut self, at: u32, op: Op) {
        match op.kind {
            Kind::Site(site) => {
                self.pass_anchor(at);
                self.insert(at, Phase::Resume, 0, Insertion::Op(Op::marker(Kind::Resume)));
                let site = self.body.sites[site as usize];
                let selectors =
                    usize::from(matches!(site.callee, Callee::Table { .. } | Callee::Reference { .. }));
                self.consume(selectors);
                (selectors..op.pops as usize).for_each(|_| self.use_top(!site.needs_arguments));
            }
            Kind::Open(label) => {
                self.consume(op.pops as usize);
                if self.body[label].is_region() {
                    self.insert(at, Phase::Resume, 0, Insertion::Op(Op::marker(Kind::Resume)));
                }
                let inner = Arm { base: self.stack.len(), ..Arm::default() };
                self.outer_arms.push(std::mem::replace(&mut self.arm, inner));
            }
            Kind::Else(_) | Kind::Catch(..) => {
                self.consume_arm();
                self.arm = Arm { base: self.arm.base, ..Arm::default() };
            }
            Kind::End(label) | Kind::Delegate(label, _) => {
                self.consume_arm();
                self.arm = self.outer_arms.pop().unwrap_or_default();
                if self.body[label].encloses_site() {
                    self.pass_anchor(at);
                }
            }
            kind if kind.is_terminator() => self.consume_arm(),
            _ => self.consume(op.pops as usize),
        }
    }

    fn pass_anchor(&mut self, at: u32) {
        self.arm.previous_anchor = self.arm.anchor.replace(at);
    }

    fn consume(&mut self, count: usize) {
        (0..count).for_each(|_| self.use_top(false));
    }

    fn consume_arm(&mut self) {
        self.consume(self.stack.len() - self.arm.base);
    }

    /// Pops a value. `is_ignored` says that it is an argument which a rewinding callee ignores.
    #[inline]
    fn use_top(&mut self, is_ignored: bool) {
        if let (Some(value), Some(anchor)) = (self.stack.pop(), self.arm.anchor)
            && value.last < anchor
        {
            self.carry(value, anchor, is_ignored);
        }
    }

    /// Takes `value` off the stack where it is made, and puts it back at `anchor`.
    fn carry(&mut self, value: Value, anchor: u32, is_ignored: bool) {
        let (before, phase) = if let Kind::Site(_) = self.body.ops[anchor as usize].kind {
            (anchor, Phase::PutBackBeforeSite)
        } else {
            self.unstack_results(anchor, 0);
            (anchor + 1, Phase::PutBackUnderResults)
        };
        let order = self.stack.len() as i64;
        let is_saved = !is_ignored || self.arm.previous_anchor.is_some_and(|earlier| value.last < earlier);

        if self.can_move(value, is_saved) {
            // An address has to be right even if what is loaded from it does not matter.
            let is_ignored = is_ignored && value.source != Source::Loaded;
            for at in value.first..=value.last {
                let moved = self.cut(at, is_ignored);
                self.insert(before, phase, order, Insertion::Op(moved));
            }
        } else {
            self.unstack_results(value.last, value.slot + 1);
            let temporary = self.take_result(value.last, value.slot, is_saved);
            self.insert(before, phase, order, Insertion::Load { temporary, is_ignored });
        }
    }

    fn can_move(&self, value: Value, is_saved: bool) -> bool {
        let is_unchanged = |op: &Op| match op.kind {
            Kind::LocalGet(local) | Kind::LocalTee(local) => self.last_write[local as usize] <= value.first,
            _ => true,
        };
        let may_move = match value.source {
            Source::Plain => true,
            Source::Computed => !is_saved,
            Source::Loaded => !is_saved && self.last_effect <= value.first,
            Source::Opaque => false,
        };
        may_move && self.body.ops[value.first as usize..=value.last as usize].iter().all(is_unchanged)
    }

    /// Removes an instruction that makes a value, and returns one that makes it elsewhere.
    fn cut(&mut self, at: u32, is_ignored: bool) -> Op {
        let op = self.body.ops[at as usize];
        let read = if is_ignored { Kind::IgnoredGet } else { Kind::LocalGet };
        let (left, moved) = match op.kind {
            Kind::LocalTee(local) => {
                (self.body.set(local).at(op.origin), Op { kind: read(local), pops: 0, origin: 0, ..op })
            }
            Kind::LocalGet(local) => (Op::marker(Kind::Nop), Op { kind: read(local), ..op }),
            _ => (Op::marker(Kind::Nop), op),
        };
        self.body.ops[at as usize] = left;
        moved
    }

    /// Passes the results of an instruction, from `first_slot` up, through temporaries, so that the
    /// stack below them can be changed. Values are used from the top down, so the first call knows best.
    fn unstack_results(&mut self, at: u32, first_slot: u32) {
        let count = self.body.ops[at as usize].pushes.len;
        if (count > 1 || first_slot < count) && self.unstacked.insert(at) {
            for slot in first_slot..count {
                let temporary = self.take_result(at, slot, false);
                self.insert(
                    at + 1,
                    Phase::PutBackResult,
                    slot.into(),
                    Insertion::Load { temporary, is_ignored: false },
                );
            }
        }
    }

    fn take_result(&mut self, at: u32, slot: u32, is_saved: bool) -> usize {
        let ty = self.body[self.body.ops[at as usize].pushes][slot as usize];
        self.temporaries.push(Temporary { ty, is_saved });
        let temporary = self.temporaries.len() - 1;
        self.insert(at + 1, Phase::TakeResult, -i64::from(slot), Insertion::Store(temporary));
        temporary
    }

    fn insert(&mut self, before: u32, phase: Phase, order: i64, insertion: Insertion) {
        self.insertions.push(((before, phase, order), insertion));
    }

    /// Merges the insertions in. A temporary is stored once and loaded once, then free for reuse.
    fn apply(mut self, spare_until: usize) {
        self.insertions.sort_by_key(|&(place, _)| place);
        let body = self.body;
        let ops = body.take_ops();
        let mut free = FxHashMap::<Temporary, Vec<u32>>::default();
        let mut locals = vec![0; self.temporaries.len()];
        let mut copied = 0;
        for ((before, ..), insertion) in self.insertions {
            body.ops.extend(ops[copied..before as usize].iter().filter(|op| op.kind != Kind::Nop));
            copied = before as usize;
            let op = match insertion {
                Insertion::Op(op) => op,
                Insertion::Store(index) => {
                    let temporary = self.temporaries[index];
                    let is_new =
                        temporary.is_saved && !temporary.ty.is_reference() && body.locals.len() < spare_until;
                    let reused = free.get_mut(&temporary).filter(|_| !is_new).and_then(Vec::pop);
                    locals[index] = reused.unwrap_or_else(|| body.local(temporary.ty));
                    body.set(locals[index])
                }
                Insertion::Load { temporary, is_ignored } => {
                    let local = locals[temporary];
                    free.entry(self.temporaries[temporary]).or_default().push(local);
                    Op {
                        kind: if is_ignored { Kind::IgnoredGet(local) } else { Kind::LocalGet(local) },
                        ..body.get(local)
                    }
                }
            };
            body.ops.push(op);
        }
        body.ops.extend_from_slice(&ops[copied..]);
    }
}

//! A function body as the passes see it: a flat list of instructions with named labels.
//!
//! Instructions that no pass needs to understand stay in the input and are copied from there.
//! Branches name their label rather than its depth, so blocks can be added, moved and removed.

mod build;
mod code;
mod encode;

pub(crate) use build::NUMBERS;
pub(crate) use code::{Code, Helper, Symbol, opcode};
pub(crate) use encode::Encoder;

use rustc_hash::FxHashMap;
use wasm_encoder::{Instruction, ValType};

#[derive(Clone)]
pub(crate) struct Body {
    /// The types of the parameters, then of the other locals.
    pub locals: Vec<ValType>,
    pub params: usize,
    /// Every construct, starting with the function itself.
    pub labels: Vec<Construct>,
    /// Ends with the `End` of the function, which has no `Open`. Holds no unreachable code.
    pub ops: Vec<Op>,
    pub generated: Vec<Instruction<'static>>,
    /// The labels of each `br_table`, the default last.
    pub br_tables: Vec<Vec<Label>>,
    pub sites: Vec<Site>,
    scratch: Vec<u32>,
    types: Vec<ValType>,
    interned: FxHashMap<Vec<ValType>, TypeList>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Label(pub u32);

impl Label {
    pub const FUNCTION: Label = Label(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone)]
pub(crate) struct Construct {
    pub shape: Shape,
    pub params: TypeList,
    pub results: TypeList,
    /// Whether a site lies in the first arm, and in the `else` arm.
    pub has_site: [bool; 2],
    /// Its start has moved to the head of its region, and is no longer among the instructions.
    pub is_hoisted: bool,
}

impl Construct {
    pub fn encloses_site(&self) -> bool {
        self.has_site != [false; 2]
    }

    /// Whether a rewind has to enter it at its head.
    pub fn is_region(&self) -> bool {
        self.encloses_site() && !matches!(self.shape, Shape::Block | Shape::If)
    }
}

#[derive(Clone, PartialEq)]
pub(crate) enum Shape {
    Block,
    Loop,
    If,
    /// A legacy `try`.
    Try,
    TryTable(Vec<Catch>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Catch {
    /// `None` catches everything.
    pub tag: Option<u32>,
    pub passes_exception: bool,
    pub label: Label,
}

/// A list of types that a [`Body`] holds.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct TypeList {
    start: u32,
    pub len: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Op {
    pub kind: Kind,
    /// How many operands it takes. A construct's `Open` takes its parameters and leaves them again.
    pub pops: u32,
    pub pushes: TypeList,
    /// Its offset in the input, or 0 if it was generated.
    pub origin: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Nothing: what is left of a deleted instruction.
    Nop,
    /// The `len` bytes at the origin.
    Copied {
        len: u8,
        effect: Effect,
    },
    /// An entry of [`Body::generated`].
    Generated {
        index: u32,
        effect: Effect,
    },
    LocalGet(u32),
    LocalSet(u32),
    LocalTee(u32),
    GlobalGet {
        global: u32,
        effect: Effect,
    },
    GlobalSet(u32),
    RefFunc(u32),
    DropSegment(Segment),
    /// Leaves values that nobody looks at.
    Junk,
    Call(Callee),
    ReturnCall(Callee),
    Open(Label),
    Else(Label),
    /// Starts a legacy handler, for one tag or for all.
    Catch(Label, Option<u32>),
    End(Label),
    /// Ends the first label, a legacy `try`, and hands its exceptions to the second, which is the
    /// function or a construct whose handlers are in force.
    Delegate(Label, Label),
    Rethrow(Label),
    Br(Label),
    BrIf(Label),
    /// An entry of [`Body::br_tables`].
    BrTable(u32),
    /// One of the `br_on_*` instructions: an entry of [`Body::generated`], less its depth.
    BrOn {
        index: u32,
        label: Label,
    },
    Return,

    /// Says that the branch after it is likely to be taken.
    Likely,
    /// A call that may suspend: an entry of [`Body::sites`].
    Site(u32),
    /// Traps if the call before it has left the state other than normal, or than that in a local.
    RefuseUnwind {
        trap: Trap,
        entry_state: Option<u32>,
    },
    /// Reads a local to make an argument that a rewinding callee does not look at.
    IgnoredGet(u32),
    /// The operand stack is empty here, and the next site or region can be resumed from here.
    Resume,
    /// The head of a region, where a rewind chooses its way.
    Dispatch(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Segment {
    Data(u32),
    Element(u32),
}

impl Segment {
    pub fn drop(self, sink: &mut wasm_encoder::InstructionSink) {
        match self {
            Segment::Data(index) => sink.data_drop(index),
            Segment::Element(index) => sink.elem_drop(index),
        };
    }
}

/// Why a call must not unwind.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Trap {
    InLegacyHandler,
    NotInstrumented,
}

/// What matters about an instruction when it is moved, or run again during a rewind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effect {
    /// Always leaves the same value.
    Constant,
    /// A function of its operands that cannot trap.
    Pure,
    /// Reads memory or a mutable global, and traps only for a bad address.
    Read,
    Drop,
    /// Never falls through.
    Trap,
    Throw,
    Other,
}

/// What a call calls. Indirect calls with equal callees may reach the same functions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Callee {
    Direct(u32),
    Table {
        table: u32,
        ty: u32,
    },
    Reference {
        ty: u32,
    },
    /// The host's function for pause points.
    Pause,
}

#[derive(Clone, Copy)]
pub(crate) struct Site {
    pub callee: Callee,
    /// The callee may be something that we did not instrument, and that reads its arguments again.
    pub needs_arguments: bool,
    /// Its last result is an `i32`, which is sure to be zero when it unwinds.
    pub unwinds_with_zero: bool,
    /// The local with the function that was in the table slot when the call was first made.
    pub kept_callee: Option<u32>,
    /// The callee may have a result type without values, and so unwind by throwing.
    pub catches_unwind: bool,
    /// For a tail call made as an ordinary call: the local that holds how many others enclose it.
    pub guard_depth: Option<u32>,
}

impl Kind {
    /// Whether control never reaches the next instruction.
    pub fn is_terminator(self) -> bool {
        match self {
            Kind::Copied { effect, .. } | Kind::Generated { effect, .. } => {
                matches!(effect, Effect::Trap | Effect::Throw)
            }
            Kind::ReturnCall(_) | Kind::Rethrow(_) | Kind::Br(_) | Kind::BrTable(_) => true,
            Kind::Return => true,
            _ => false,
        }
    }
}

impl Op {
    /// An instruction that neither takes nor leaves a value.
    pub fn marker(kind: Kind) -> Op {
        Op { kind, pops: 0, pushes: TypeList::default(), origin: 0 }
    }

    pub fn at(self, origin: u32) -> Op {
        Op { origin, ..self }
    }
}

pub(crate) fn is_non_nullable(ty: ValType) -> bool {
    matches!(ty, ValType::Ref(reference) if !reference.nullable)
}

/// Tracks whether a walk over the instructions is inside a legacy exception handler.
#[derive(Default)]
pub(crate) struct Handlers(Vec<Label>);

impl Handlers {
    pub fn follow(&mut self, kind: Kind) {
        match kind {
            Kind::Catch(label, _) if self.0.last() != Some(&label) => self.0.push(label),
            Kind::End(label) => _ = self.0.pop_if(|open| *open == label),
            _ => {}
        }
    }

    pub fn is_inside(&self) -> bool {
        !self.0.is_empty()
    }
}

//! Finds the shadow stack, on which C and Rust keep the variables whose address is taken.

use walrus::ir::{BinaryOp, Instr, InstrLocId, Value};
use walrus::{ConstExpr, DataKind, GlobalKind};
use wasm_encoder::ValType;
use wasmparser::{ExternalKind, TypeRef};

use super::Summary;
use super::scan::sort_unique;
use crate::read::Input;
use crate::{Error, Result, StackPointer};

const NAME: &str = "__stack_pointer";
/// LLVM keeps the stack aligned to this.
const ALIGNMENT: i64 = 16;
/// What wasm-ld and emcc give a program by default.
const USUAL_BYTES: u64 = 64 << 10;
const MOST_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug)]
pub(crate) enum ShadowStack {
    /// No global is used as a stack pointer.
    None,
    /// Several globals look like stack pointers, or one does but is not used as LLVM would.
    Doubtful,
    Found {
        global: u32,
        /// It is no larger than this, unless that is more than any call should need.
        bytes: u64,
        /// It is at least this large, as far as can be told.
        least_bytes: u64,
    },
}

/// A function takes a constant from a global, as a prologue does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Prologue {
    pub global: u32,
    /// The size is aligned, and the result is kept in a local.
    pub is_like_llvm: bool,
}

/// The prologue that `code` starts with, if any. Unoptimised code passes each value through a local.
pub(super) fn prologue(code: &[(Instr, InstrLocId)]) -> Option<Prologue> {
    let is_move =
        |instr: &&Instr| matches!(instr, Instr::LocalGet(_) | Instr::LocalSet(_) | Instr::LocalTee(_));
    let mut code = code.iter().map(|(instr, _)| instr).take(10);
    let Instr::GlobalGet(get) = code.next()? else { return None };
    let Instr::Const(constant) = code.find(|instr| !is_move(instr))? else { return None };
    let Instr::Binop(operation) = code.find(|instr| !is_move(instr))? else { return None };
    let size = match operation.op {
        BinaryOp::I32Sub | BinaryOp::I64Sub => integer(constant.value)?,
        BinaryOp::I32Add | BinaryOp::I64Add => integer(constant.value)?.checked_neg()?,
        _ => return None,
    };
    let is_like_llvm = size % ALIGNMENT == 0 && is_move(&code.next()?);
    (size > 0 && size % 4 == 0).then_some(Prologue { global: get.global.index() as u32, is_like_llvm })
}

fn integer(value: Value) -> Option<i64> {
    match value {
        Value::I32(value) => Some(value.into()),
        Value::I64(value) => Some(value),
        _ => None,
    }
}

fn address(expression: &ConstExpr) -> Option<u64> {
    match *expression {
        ConstExpr::Value(Value::I32(value)) => Some(u64::from(value as u32)),
        ConstExpr::Value(Value::I64(value)) => Some(value as u64),
        _ => None,
    }
}

impl ShadowStack {
    pub(super) fn find(
        input: &Input,
        module: &walrus::Module,
        summaries: &[Summary],
        choice: &StackPointer,
    ) -> Result<ShadowStack> {
        let globals: Vec<_> = module.globals.iter().collect();
        let is_pointer = |&global: &u32| {
            let ty = input.globals.get(global as usize);
            ty.is_some_and(|ty| ty.mutable && matches!(ty.val_type, ValType::I32 | ValType::I64))
        };
        let initial = |global: u32| match &globals[global as usize].kind {
            GlobalKind::Local(expression) => address(expression),
            GlobalKind::Import(_) => None,
        };
        let found = |global| ShadowStack::measure(module, global, initial(global));
        match choice {
            StackPointer::None => return Ok(ShadowStack::None),
            StackPointer::Named(name) => {
                let global = named(input, &globals, name).or(name.parse().ok()).filter(is_pointer);
                let missing =
                    || Error::Options(format!("the module has no mutable integer global called {name:?}"));
                return global.map(found).ok_or_else(missing);
            }
            StackPointer::Find => {}
        }
        if let Some(global) = named(input, &globals, NAME).filter(is_pointer) {
            return Ok(found(global));
        }

        // A stack pointer is moved and put back in one function. If only leaves use it, it never moves.
        let mut is_written = vec![false; globals.len()];
        summaries
            .iter()
            .flat_map(|summary| &summary.set_globals)
            .for_each(|&g| is_written[g as usize] = true);
        let mut prologues = Vec::new();
        for Summary { prologues: candidates, set_globals, .. } in summaries {
            let is_put_back =
                |global| set_globals.get(set_globals.partition_point(|&g| g < global) + 1) == Some(&global);
            prologues.extend(candidates.iter().filter(|&&Prologue { global, is_like_llvm }| {
                is_pointer(&global)
                    && initial(global).is_none_or(|top| top >= 1024)
                    && (is_put_back(global) || is_like_llvm && !is_written[global as usize])
            }));
        }
        let mut candidates: Vec<_> = prologues.iter().map(|prologue: &Prologue| prologue.global).collect();
        sort_unique(&mut candidates);
        Ok(match candidates[..] {
            [] => ShadowStack::None,
            [global] if prologues.iter().any(|prologue| prologue.is_like_llvm) => found(global),
            _ => ShadowStack::Doubtful,
        })
    }

    /// The stack reaches down to the data below it. Zeroed data has no segment, and may lie between.
    fn measure(module: &walrus::Module, global: u32, top: Option<u64>) -> ShadowStack {
        let Some(top) = top.filter(|&top| top > 0) else {
            return ShadowStack::Found { global, bytes: USUAL_BYTES, least_bytes: USUAL_BYTES };
        };
        let ends = module.data.iter().filter_map(|segment| match &segment.kind {
            DataKind::Active { offset, .. } => {
                address(offset).map(|at| at.saturating_add(segment.value.len() as u64))
            }
            DataKind::Passive => None,
        });
        let (below, above): (Vec<_>, Vec<_>) = ends.partition(|&end| end <= top);
        let bytes =
            (top - below.iter().max().unwrap_or(&0)).min(MOST_BYTES).next_multiple_of(ALIGNMENT as u64);
        let comes_first = below.is_empty() && !above.is_empty();
        ShadowStack::Found {
            global,
            bytes,
            least_bytes: if comes_first { bytes } else { bytes.min(USUAL_BYTES) },
        }
    }

    pub fn pointer(&self) -> Option<u32> {
        match *self {
            ShadowStack::Found { global, .. } => Some(global),
            _ => None,
        }
    }
}

fn named(input: &Input, globals: &[&walrus::Global], name: &str) -> Option<u32> {
    let exported =
        input.exports.iter().find(|export| export.kind == ExternalKind::Global && export.name == name);
    let mut imports = input.imports.iter().filter(|import| matches!(import.ty, TypeRef::Global(_)));
    let imported = imports.position(|import| import.name == name);
    let debug_named = globals.iter().position(|global| global.name.as_deref() == Some(name));
    exported.map(|export| export.index).or(imported.or(debug_named).map(|index| index as u32))
}

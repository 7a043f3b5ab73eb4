//! Reads from walrus's IR what each function calls and which references it makes.

use walrus::ir::{Instr, InstrLocId, InstrSeqId, LegacyCatch};

use super::stack::{self, Prologue};
use crate::ir::Callee;
use crate::read::Input;
use crate::{Result, parallel};

/// What the analysis needs to know about one function's code.
#[derive(Default)]
pub(crate) struct Summary {
    /// Everything that it calls, tail calls included.
    pub calls: Vec<Callee>,
    pub tail_calls: Vec<Callee>,
    /// What it calls in no other way.
    pub only_tail_calls: Vec<Callee>,
    /// What it calls from inside a legacy exception handler.
    pub calls_in_handlers: Vec<Callee>,
    /// The functions whose reference it takes.
    pub references: Vec<u32>,
    /// The tables that it adds entries to, and whether it may overwrite old ones.
    pub written_tables: Vec<(u32, bool)>,
    pub prologues: Vec<Prologue>,
    /// The global of each `global.set`, sorted, with repeats.
    pub set_globals: Vec<u32>,
    /// Every way through it ends in a trap or an exception.
    pub never_returns: bool,
    pub reads_memory_size: bool,
    pub drops_segments: bool,
    pub has_loop: bool,
    pub has_loop_in_handler: bool,
    pub has_legacy_exceptions: bool,
}

/// A summary for every function. Those of the imports are empty.
pub(super) fn summarise(input: &Input, module: &walrus::Module) -> Result<Vec<Summary>> {
    // walrus numbers its functions, tables, memories and globals as the input does.
    let functions: Vec<_> = module.funcs.iter().collect();
    parallel::try_map(&functions, |function| match &function.kind {
        walrus::FunctionKind::Local(function) => summarise_function(input, function),
        _ => Ok(Summary::default()),
    })
}

fn summarise_function(input: &Input, function: &walrus::LocalFunction) -> Result<Summary> {
    let body = function.entry_block();
    let last = function.block(body).instrs.last();
    let never_returns =
        matches!(last, Some((Instr::Unreachable(_) | Instr::Throw(_) | Instr::ThrowRef(_), _)));
    let mut summary = Summary { never_returns, ..Summary::default() };
    let mut pending = vec![(body, false)];
    while let Some((sequence, in_handler)) = pending.pop() {
        let code = &function.block(sequence).instrs;
        for (at, (instruction, location)) in code.iter().enumerate() {
            summary.never_returns = summary.never_returns && !may_leave(instruction, body);
            let mut writes = |table: walrus::TableId, overwrites| {
                summary.written_tables.push((table.index() as u32, overwrites));
            };
            match instruction {
                Instr::Block(block) => pending.push((block.seq, in_handler)),
                Instr::TryTable(block) => pending.push((block.seq, in_handler)),
                Instr::Loop(block) => {
                    summary.has_loop = true;
                    summary.has_loop_in_handler |= in_handler;
                    pending.push((block.seq, in_handler));
                }
                Instr::IfElse(arms) => {
                    pending.extend([(arms.consequent, in_handler), (arms.alternative, in_handler)]);
                }
                Instr::Try(block) => {
                    summary.has_legacy_exceptions = true;
                    pending.push((block.seq, in_handler));
                    pending.extend(block.catches.iter().filter_map(|catch| match *catch {
                        LegacyCatch::Catch { handler, .. } | LegacyCatch::CatchAll { handler } => {
                            Some((handler, true))
                        }
                        LegacyCatch::Delegate { .. } => None,
                    }));
                }
                Instr::GlobalGet(_) => summary.prologues.extend(stack::prologue(&code[at..])),
                Instr::GlobalSet(set) => summary.set_globals.push(set.global.index() as u32),
                Instr::DataDrop(_) | Instr::ElemDrop(_) => summary.drops_segments = true,
                Instr::MemorySize(_) => summary.reads_memory_size = true,
                Instr::RefFunc(reference) => summary.references.push(reference.func.index() as u32),
                Instr::TableSet(set) => writes(set.table, true),
                Instr::TableFill(fill) => writes(fill.table, true),
                Instr::TableCopy(copy) => writes(copy.dst, true),
                Instr::TableInit(init) => writes(init.table, true),
                Instr::TableGrow(grow) => writes(grow.table, false),
                Instr::Call(_) | Instr::CallIndirect(_) | Instr::CallRef(_) => {
                    let callee = callee(input, instruction, location)?;
                    summary.calls.push(callee);
                    summary.calls_in_handlers.extend(in_handler.then_some(callee));
                }
                Instr::ReturnCall(_) | Instr::ReturnCallIndirect(_) | Instr::ReturnCallRef(_) => {
                    summary.tail_calls.push(callee(input, instruction, location)?);
                }
                _ => {}
            }
        }
    }
    for list in [&mut summary.calls, &mut summary.tail_calls, &mut summary.calls_in_handlers] {
        sort_unique(list);
    }
    let only = summary.tail_calls.iter().filter(|callee| summary.calls.binary_search(callee).is_err());
    summary.only_tail_calls = only.copied().collect();
    summary.calls.extend(&summary.only_tail_calls);
    summary.calls.sort_unstable();
    summary.set_globals.sort_unstable();
    sort_unique(&mut summary.references);
    sort_unique(&mut summary.written_tables);
    Ok(summary)
}

/// Whether `instruction` may return from the function whose outermost block is `body`.
fn may_leave(instruction: &Instr, body: InstrSeqId) -> bool {
    use walrus::ir::TryTableCatch::{Catch, CatchAll, CatchAllRef, CatchRef};
    use walrus::ir::{Br, BrIf, BrOnCast, BrOnCastFail, BrOnNonNull, BrOnNull};
    match instruction {
        Instr::Return(_) | Instr::ReturnCall(_) | Instr::ReturnCallIndirect(_) | Instr::ReturnCallRef(_) => {
            true
        }
        Instr::Br(Br { block })
        | Instr::BrIf(BrIf { block })
        | Instr::BrOnNull(BrOnNull { block })
        | Instr::BrOnNonNull(BrOnNonNull { block })
        | Instr::BrOnCast(BrOnCast { block, .. })
        | Instr::BrOnCastFail(BrOnCastFail { block, .. }) => *block == body,
        Instr::BrTable(table) => table.default == body || table.blocks.contains(&body),
        Instr::TryTable(table) => table.catches.iter().any(
            |(Catch { label, .. } | CatchRef { label, .. } | CatchAll { label } | CatchAllRef { label })| {
                *label == body
            },
        ),
        _ => false,
    }
}

fn callee(input: &Input, call: &Instr, location: &InstrLocId) -> Result<Callee> {
    // walrus merges types that only look alike, so the type is read from the instruction's bytes.
    let ty = || {
        let mut immediates = wasmparser::BinaryReader::new(&input.bytes[location.data() as usize + 1..], 0);
        immediates.read_var_u32().map(|index| input.types.canonical(index))
    };
    use walrus::ir::{Call, CallIndirect, ReturnCall, ReturnCallIndirect};
    Ok(match call {
        Instr::Call(Call { func }) | Instr::ReturnCall(ReturnCall { func }) => {
            Callee::Direct(func.index() as u32)
        }
        Instr::CallIndirect(CallIndirect { table, .. })
        | Instr::ReturnCallIndirect(ReturnCallIndirect { table, .. }) => {
            Callee::Table { table: table.index() as u32, ty: ty()? }
        }
        _ => Callee::Reference { ty: ty()? },
    })
}

pub(super) fn sort_unique<T: Ord>(list: &mut Vec<T>) {
    list.sort_unstable();
    list.dedup();
}

//! Branch hints: the input's at their new offsets, and ours.

use rustc_hash::FxHashMap;
use wasm_encoder::{BranchHint, BranchHints};
use wasmparser::KnownCustom;

use super::link::{Function, Linked};
use crate::Context;
use crate::ir::opcode;

pub(crate) const SECTION: &str = "metadata.code.branch_hint";

pub(super) fn section(context: &Context, linked: &Linked) -> BranchHints {
    let mut original = FxHashMap::<u32, Vec<(u32, bool)>>::default();
    if let Some(KnownCustom::BranchHints(functions)) =
        context.input.custom(SECTION).map(|section| section.as_known())
    {
        for function in functions.into_iter().map_while(Result::ok) {
            let hints = function.hints.into_iter().map_while(Result::ok);
            original.insert(function.func, hints.map(|hint| (hint.func_offset, hint.taken)).collect());
        }
    }
    let mut section = BranchHints::new();
    for function in &linked.functions {
        let moved =
            function.original.and_then(|index| Some(moved(context, index, function, original.get(&index)?)));
        let mut hints = moved.unwrap_or_default();
        hints.extend(function.code.iter().flat_map(|code| &code.hints));
        hints.sort_unstable();
        if !hints.is_empty() {
            let hint = |&(offset, taken): &(u32, bool)| BranchHint {
                branch_func_offset: offset,
                branch_hint_value: taken.into(),
            };
            section.function_hints(function.index, hints.iter().map(hint));
        }
    }
    section
}

fn moved(context: &Context, original: u32, function: &Function, hints: &[(u32, bool)]) -> Vec<(u32, bool)> {
    let Some(code) = &function.code else { return hints.to_vec() };
    let start = context.input.body(original).1.range().start as u32;
    let taken: FxHashMap<_, _> = hints.iter().copied().collect();
    let each = code.origins.iter().filter_map(|&(position, origin)| {
        let taken = *taken.get(&(origin - start))?;
        // An `if` that became a `br_if` branches when its condition was false.
        match (context.input.bytes[origin as usize], code.bytes[position as usize]) {
            (opcode::IF, opcode::IF) | (opcode::BR_IF, opcode::BR_IF) => Some((position, taken)),
            (opcode::IF, opcode::BR_IF) => Some((position, !taken)),
            _ => None,
        }
    });
    each.collect()
}

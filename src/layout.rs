//! Where the input's functions and globals end up in the output.
//!
//! Defined functions keep their indices: each import that goes away makes room for a
//! defined function that takes its place. Globals move only to make room for the state.

use wasmparser::TypeRef;

use crate::analyse::{Analysis, Intrinsic};
use crate::ir::Callee;
use crate::read::Input;
use crate::{Globals, Options};

/// Indices below this take one byte. The state is read after every site, so it should have one.
const SHORT_INDICES: u32 = 128;

pub(crate) struct Layout {
    /// The new index of each imported function.
    imports: Vec<u32>,
    /// The functions whose references are replaced, and the thunks that replace them.
    wrapped: Vec<(u32, u32)>,
    /// How many functions there are before the helpers. Only these have frames.
    pub function_count: u32,

    imported_globals: u32,
    added_imports: u32,
    /// The input's first global to come after those in `added_globals`.
    pub split: u32,
    /// The globals that instrumented code uses directly, other than imported ones.
    pub added_globals: Vec<Fixed>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fixed {
    State,
    Data,
    /// Pause points left until the host is called.
    Counter,
    /// How many tail calls that are being made as ordinary calls are on the stack.
    GuardDepth,
    /// What `setjmp` is to return while a `longjmp` is under way, and otherwise 0.
    JumpValue,
    JumpBuffer,
    /// How many times a function that calls `setjmp` has been entered.
    Activations,
}

impl Layout {
    pub fn new(input: &Input, analysis: &Analysis, options: &Options) -> Layout {
        let mut order: Vec<_> = (0..input.imported_functions()).collect();
        order.sort_by_key(|&function| analysis.roles[function as usize].is_provided());
        let mut imports = vec![0; order.len()];
        (0..).zip(order).for_each(|(new, old)| imports[old as usize] = new);

        let thunks = &analysis.tail_calls.thunks;
        let wrapped =
            analysis.tail_calls.wrapped.iter().map(|&function| (function, thunks[&Callee::Direct(function)]));

        let is_imported = options.globals == Globals::Imported;
        let has_jumps = analysis.has(Intrinsic::Setjmp) || analysis.has(Intrinsic::Longjmp);
        let wanted = [
            (Fixed::State, !is_imported),
            (Fixed::Data, !is_imported),
            (Fixed::Counter, options.preempt),
            (Fixed::JumpValue, has_jumps),
            (Fixed::JumpBuffer, has_jumps),
            (Fixed::Activations, has_jumps),
            (Fixed::GuardDepth, thunks.keys().any(|callee| !matches!(callee, Callee::Direct(_)))),
        ];
        let added_globals: Vec<_> =
            wanted.into_iter().filter_map(|(global, is_wanted)| is_wanted.then_some(global)).collect();
        let added_imports = if is_imported { 2 } else { 0 };
        let imported_globals =
            input.imports.iter().filter(|import| matches!(import.ty, TypeRef::Global(_))).count() as u32;
        let (last_short, end) =
            (SHORT_INDICES - added_imports - added_globals.len() as u32, input.globals.len() as u32);

        Layout {
            imports,
            wrapped: wrapped.collect(),
            function_count: (input.functions.len() + thunks.len()) as u32,
            imported_globals,
            added_imports,
            split: if imported_globals <= last_short { last_short.min(end) } else { end },
            added_globals,
        }
    }

    /// Whether code that is not instrumented can be copied as it is.
    pub fn keeps_indices(&self, input: &Input) -> bool {
        let last_global = (input.globals.len() as u32).checked_sub(1);
        self.wrapped.is_empty()
            && self.imports.is_sorted()
            && last_global.is_none_or(|last| self.global(last) == last)
    }

    pub fn function(&self, function: u32) -> u32 {
        self.imports.get(function as usize).copied().unwrap_or(function)
    }

    /// The function that a reference to `function` refers to.
    pub fn reference(&self, function: u32) -> u32 {
        match self.wrapped.binary_search_by_key(&function, |&(wrapped, _)| wrapped) {
            Ok(found) => self.wrapped[found].1,
            Err(_) => self.function(function),
        }
    }

    pub fn global(&self, global: u32) -> u32 {
        let imports = if global >= self.imported_globals { self.added_imports } else { 0 };
        let defined = if global >= self.split { self.added_globals.len() as u32 } else { 0 };
        global.saturating_add(imports + defined)
    }

    pub fn fixed(&self, global: Fixed) -> u32 {
        match self.added_globals.iter().position(|&added| added == global) {
            Some(position) => self.split + self.added_imports + position as u32,
            None => self.imported_globals + u32::from(global == Fixed::Data),
        }
    }

    /// How many globals there are before those of the runtime.
    pub fn global_count(&self, input: &Input) -> u32 {
        input.globals.len() as u32 + self.added_imports + self.added_globals.len() as u32
    }

    /// The position of `added_globals` among the globals that the input defines.
    pub fn defined_before_added(&self) -> usize {
        (self.split - self.imported_globals) as usize
    }
}

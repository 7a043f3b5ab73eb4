//! Which calls may end in a `longjmp`, and whether the module has what jumps and coroutines need.

use rustc_hash::FxHashSet;
use wasmparser::ExternalKind;

use super::propagate::{Reason, Search};
use super::{Analysis, Intrinsic, Role, ShadowStack};
use crate::error::describe_function;
use crate::ir::Callee;
use crate::read::Input;
use crate::{Error, Options, Result, StackPointer};

impl Analysis {
    /// The imports that stand for `intrinsic`.
    pub fn intrinsics(&self, intrinsic: Intrinsic) -> impl Iterator<Item = u32> {
        let imports = self
            .roles
            .iter()
            .take_while(|role| role.is_provided() || matches!(role, Role::Import | Role::SuspendingImport));
        (0..)
            .zip(imports)
            .filter(move |(_, role)| **role == Role::Intrinsic(intrinsic))
            .map(|(function, _)| function)
    }

    pub fn has(&self, intrinsic: Intrinsic) -> bool {
        self.intrinsics(intrinsic).next().is_some()
    }

    pub fn is_setjmp(&self, callee: Callee) -> bool {
        matches!(callee, Callee::Direct(function) if self.roles.get(function as usize) == Some(&Role::Intrinsic(Intrinsic::Setjmp)))
    }

    /// Everything whose call may end with a jump under way. The lists have no say in this.
    pub(super) fn find_jumps(&self) -> FxHashSet<Callee> {
        let mut search = Search::default();
        for longjmp in self.intrinsics(Intrinsic::Longjmp) {
            search.reach(Callee::Direct(longjmp), Reason::Runtime);
        }
        if !search.reasons.is_empty() {
            search.follow_calls(&self.summaries, |_, _| true);
            search.follow_classes(&self.classes);
            search.run();
        }
        search.reasons.into_keys().collect()
    }

    pub(super) fn check_intrinsics(&self, input: &Input, options: &Options) -> Result<()> {
        let refuse = |message: String| Err(Error::Options(message));
        let has_jumps = self.has(Intrinsic::Setjmp) || self.has(Intrinsic::Longjmp);
        let has_coroutines = self.has(Intrinsic::CoroutineSwitch);
        if !has_jumps && !has_coroutines {
            return Ok(());
        }
        if input.memories.is_empty() {
            return refuse("setjmp and coroutines need a memory, and the module has none".into());
        }
        if has_coroutines && (self.memory.index != 0 || input.tables.is_empty()) {
            return refuse(
                "coroutines need a function table, and stacks saved to the module's first memory".into(),
            );
        }

        let exports = input
            .exports
            .iter()
            .filter(|export| export.kind == ExternalKind::Func)
            .map(|export| export.index);
        if self
            .referenced
            .iter()
            .copied()
            .chain(exports)
            .any(|function| self.is_setjmp(Callee::Direct(function)))
        {
            return refuse("the address of setjmp is taken, but it can only be called directly".into());
        }
        for (function, summary) in (0..).zip(&self.summaries) {
            let name = || describe_function(function, self.names[function as usize].as_deref());
            if summary.tail_calls.iter().any(|&callee| self.is_setjmp(callee)) {
                return refuse(format!(
                    "{} makes a tail call to setjmp, so there is nothing to jump back to",
                    name()
                ));
            }
            if options.keep_legacy_exceptions
                && summary.calls_in_handlers.iter().any(|&callee| self.is_setjmp(callee))
            {
                return refuse(format!(
                    "{} calls setjmp in a legacy handler: drop --keep-legacy-exceptions",
                    name()
                ));
            }
            let jumps = self.jumps.contains(&Callee::Direct(function));
            if jumps && !self.inhabited.all(&input.types, &input.signature(function).results) {
                return refuse(format!("a longjmp cannot leave {}, whose result type has no values", name()));
            }
        }

        // Here any sign of a stack counts, since one that is not put back corrupts memory.
        let prologues =
            self.summaries.iter().flat_map(|summary| &summary.prologues).map(|prologue| prologue.global);
        let mut suspects: Vec<_> =
            prologues.filter(|&global| input.globals[global as usize].mutable).collect();
        super::scan::sort_unique(&mut suspects);
        match self.stack {
            ShadowStack::Found { .. } => Ok(()),
            _ if suspects.is_empty() || options.stack_pointer == StackPointer::None => Ok(()),
            _ => refuse(format!(
                "no global is called __stack_pointer, and any of the globals {suspects:?} may be the stack pointer: \
                 name it with --stack-pointer, or give --stack-pointer none"
            )),
        }
    }
}

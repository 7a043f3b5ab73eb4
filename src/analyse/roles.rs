//! What each function is to a suspension, and which imports the rewriter provides itself.

use wasm_encoder::ValType::{self, I32};

use super::lists::Lists;
use super::{Summary, Target};
use crate::abi::{self, Control};
use crate::description::import_name;
use crate::ir::Callee;
use crate::read::{Input, Signature};
use crate::{Error, Options, Result};

/// What a function is to a suspension, before anything is propagated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Import,
    SuspendingImport,
    /// An import that stands for one of our control functions.
    Control(Control),
    /// Any other import that we provide.
    Intrinsic(Intrinsic),
    /// It starts an unwind or stops a rewind, and is entered from its top on a rewind.
    Bottom,
    /// It stops an unwind or starts a rewind.
    Top,
    /// The user has ruled it out.
    Excluded,
    Ordinary,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Intrinsic {
    Setjmp,
    Longjmp,
    /// The three that include/asyncify_coroutine.h is built on.
    CoroutineSwitch,
    CoroutineYield,
    CoroutineRelease,
}

impl Intrinsic {
    pub fn name(self) -> &'static str {
        match self {
            Intrinsic::Setjmp => "setjmp",
            Intrinsic::Longjmp => "longjmp",
            Intrinsic::CoroutineSwitch => "coroutine_switch",
            Intrinsic::CoroutineYield => "coroutine_yield",
            Intrinsic::CoroutineRelease => "coroutine_release",
        }
    }

    /// An unwind may start in it or pass through it, and it is called again on a rewind.
    pub fn suspends(self) -> bool {
        matches!(self, Intrinsic::CoroutineSwitch | Intrinsic::CoroutineYield)
    }
}

impl Role {
    /// It is an import of the input and a defined function of the output.
    pub fn is_provided(self) -> bool {
        matches!(self, Role::Control(_) | Role::Intrinsic(_))
    }
}

pub(super) fn makes_calls(summary: &Summary, roles: &[Role]) -> bool {
    summary.calls.iter().any(|&callee| control(roles, callee).is_none())
}

fn control(roles: &[Role], callee: Callee) -> Option<Control> {
    match callee {
        Callee::Direct(function) if let Some(&Role::Control(control)) = roles.get(function as usize) => {
            Some(control)
        }
        _ => None,
    }
}

pub(super) fn assign(
    input: &Input,
    summaries: &[Summary],
    lists: &Lists,
    memory: Target,
    options: &Options,
) -> Result<Vec<Role>> {
    let mut roles = Vec::with_capacity(summaries.len());
    for (function, import) in (0..).zip(input.function_imports()) {
        let jump = || options.lower_setjmp.then(|| jump_import(input, import.name))?;
        let (role, expected) = match import.module {
            abi::IMPORT_MODULE => our_import(import.name, memory.pointer())?,
            "env" if let Some(jump) = jump() => jump,
            _ => {
                // An engine's builtins never suspend, and JavaScript does not see them among the imports.
                let may_suspend =
                    lists.suspending_imports[function as usize] && !import.module.starts_with("wasm:");
                roles.push(if may_suspend { Role::SuspendingImport } else { Role::Import });
                continue;
            }
        };
        if *input.signature(function) != expected {
            let (name, Signature { params, results }) = (import_name(import.module, import.name), expected);
            return Err(Error::Options(format!(
                "the import {name:?} must have the type {params:?} -> {results:?}"
            )));
        }
        roles.push(role);
    }
    for function in input.defined_functions().map(|function| function as usize) {
        let calls = |wanted: [Control; 2]| {
            let mut controls = summaries[function].calls.iter().filter_map(|&callee| control(&roles, callee));
            controls.any(|control| wanted.contains(&control))
        };
        roles.push(if calls([Control::StopUnwind, Control::StartRewind]) {
            Role::Top
        } else if calls([Control::StartUnwind, Control::StopRewind]) {
            Role::Bottom
        } else if lists.excluded[function] {
            Role::Excluded
        } else {
            Role::Ordinary
        });
    }
    Ok(roles)
}

fn our_import(name: &str, pointer: ValType) -> Result<(Role, Signature)> {
    if let Some(control) = Control::ALL.into_iter().find(|control| control.name() == name) {
        let signature = match control {
            Control::StartUnwind | Control::StartRewind => Signature::new([pointer], []),
            Control::StopUnwind | Control::StopRewind => Signature::default(),
            Control::GetState => Signature::new([], [I32]),
        };
        return Ok((Role::Control(control), signature));
    }
    let intrinsics = [
        (Intrinsic::CoroutineSwitch, Signature::new([pointer, pointer, I32], [I32])),
        (Intrinsic::CoroutineYield, Signature::new([pointer], [])),
        (Intrinsic::CoroutineRelease, Signature::new([pointer], [])),
    ];
    let found = intrinsics.into_iter().find(|(intrinsic, _)| intrinsic.name() == name);
    found.map(|(intrinsic, signature)| (Role::Intrinsic(intrinsic), signature)).ok_or_else(|| {
        Error::Options(format!(
            "the rewriter has no function for the import {:?}",
            import_name(abi::IMPORT_MODULE, name)
        ))
    })
}

fn jump_import(input: &Input, name: &str) -> Option<(Role, Signature)> {
    let pointer = input.pointer();
    let (intrinsic, signature) = match name.trim_start_matches('_') {
        "setjmp" => (Intrinsic::Setjmp, Signature::new([pointer], [I32])),
        "sigsetjmp" => (Intrinsic::Setjmp, Signature::new([pointer, I32], [I32])),
        "longjmp" | "siglongjmp" => (Intrinsic::Longjmp, Signature::new([pointer, I32], [])),
        _ => return None,
    };
    Some((Role::Intrinsic(intrinsic), signature))
}

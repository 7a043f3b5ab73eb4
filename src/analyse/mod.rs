//! The call graph: which functions may suspend, and why.

mod indirect;
mod inhabited;
mod lists;
mod memory;
mod propagate;
mod scan;
mod tail_calls;

pub(crate) use indirect::{Class, Slots, Table};
pub(crate) use memory::Target;
pub(crate) use propagate::Reason;
pub(crate) use scan::Summary;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::abi::{self, Control};
use crate::ir::Callee;
use crate::read::{Input, Signature};
use crate::{Error, Options, Result, Warning};
use inhabited::Inhabited;
use lists::Lists;
use tail_calls::TailCalls;

/// What a function is to a suspension, before anything is propagated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Import,
    SuspendingImport,
    /// An import that stands for one of our control functions.
    Control(Control),
    /// It starts an unwind or stops a rewind, and is entered from its top on a rewind.
    Bottom,
    /// It stops an unwind or starts a rewind.
    Top,
    /// The user has ruled it out.
    Excluded,
    Ordinary,
}

pub(crate) struct Analysis {
    pub names: Vec<Option<String>>,
    pub roles: Vec<Role>,
    pub summaries: Vec<Summary>,
    pub tables: Vec<Table>,
    pub classes: BTreeMap<Callee, Class>,
    pub reasons: FxHashMap<Callee, Reason>,
    pub memory: Target,
    pub tail_calls: TailCalls,
    pub inhabited: Inhabited,
    /// A legacy handler contains a site, so the module's exceptions are translated.
    pub translates_legacy_exceptions: bool,
    /// Some function has no value to return, and unwinds by throwing.
    pub unwinds_by_throwing: bool,
    listed: Vec<bool>,
    preempted: Vec<bool>,
    /// The classes that may reach something that reads its arguments again on a rewind.
    replaying_classes: FxHashSet<Callee>,
}

impl Analysis {
    pub fn new(
        input: &Input,
        module: &walrus::Module,
        options: &Options,
        warnings: &mut Vec<Warning>,
    ) -> Result<Analysis> {
        let names: Vec<_> = module.funcs.iter().map(|function| function.name.clone()).collect();
        let lists = Lists::new(input, &names, options, warnings)?;
        let memory = Target::choose(input, module, &options.memory, warnings)?;
        let summaries = scan::summarise(input, module)?;
        let tables = indirect::tables(input, module, &summaries);
        let classes = indirect::classes(input, module, &summaries, &tables, options.closed_tables);
        let roles = roles(input, &summaries, &lists, memory)?;

        // A function with neither loops nor calls returns soon, and hosts call such functions
        // (`stackSave`) in the middle of a suspension.
        let preempted: Vec<_> = (summaries.iter().zip(&roles))
            .map(|(summary, role)| {
                let runs_on = summary.has_loop || makes_calls(summary, &roles);
                options.preempt && *role == Role::Ordinary && runs_on
            })
            .collect();
        let listed = lists.listed;
        let graph = propagate::Graph {
            summaries: &summaries,
            classes: &classes,
            roles: &roles,
            listed: &listed,
            options,
        };
        let reasons = graph.propagate(|function| preempted[function as usize]);

        let mut analysis = Analysis {
            names,
            roles,
            summaries,
            tables,
            classes,
            reasons,
            memory,
            tail_calls: TailCalls::default(),
            inhabited: Inhabited::new(&input.types),
            translates_legacy_exceptions: false,
            unwinds_by_throwing: false,
            listed,
            preempted,
            replaying_classes: FxHashSet::default(),
        };
        analysis.conclude(input, options);
        Ok(analysis)
    }

    /// Works out what follows from the set of instrumented functions.
    fn conclude(&mut self, input: &Input, options: &Options) {
        let replaying = self
            .classes
            .iter()
            .filter(|(_, class)| class.is_open || class.members.iter().any(|&member| self.replays(member)));
        self.replaying_classes = replaying.map(|(&callee, _)| callee).collect();
        self.tail_calls = TailCalls::plan(input, self);

        let instrumented: Vec<_> = input.defined_functions().filter(|&f| self.is_instrumented(f)).collect();
        let suspends_in_handler = |&function: &u32| {
            let summary = &self.summaries[function as usize];
            summary.has_loop_in_handler && self.is_preempted(function)
                || summary.calls_in_handlers.iter().any(|&callee| self.may_suspend(function, callee))
        };
        let suspends_in_handler = instrumented.iter().any(suspends_in_handler);
        let has_no_result =
            |&function: &u32| !self.inhabited.all(&input.types, &input.signature(function).results);
        self.unwinds_by_throwing = instrumented.iter().any(has_no_result);
        // Engines refuse a module that mixes the two kinds of exception handling.
        let would_mix =
            self.unwinds_by_throwing && self.summaries.iter().any(|summary| summary.has_legacy_exceptions);
        self.translates_legacy_exceptions =
            !options.keep_legacy_exceptions && (suspends_in_handler || would_mix);
    }

    pub fn is_instrumented(&self, function: u32) -> bool {
        self.roles[function as usize] == Role::Ordinary
            && self.reasons.contains_key(&Callee::Direct(function))
    }

    pub fn is_preempted(&self, function: u32) -> bool {
        self.preempted[function as usize]
    }

    /// Whether `function` has a pause point at its entry, which only recursion calls for.
    pub fn pauses_on_entry(&self, function: u32) -> bool {
        self.is_preempted(function) && makes_calls(&self.summaries[function as usize], &self.roles)
    }

    /// Whether a call in `caller`, which is instrumented, may suspend.
    pub fn may_suspend(&self, caller: u32, callee: Callee) -> bool {
        match callee {
            Callee::Pause => true,
            Callee::Direct(_) => self.reasons.contains_key(&callee),
            _ => self.reasons.contains_key(&callee) || self.listed[caller as usize],
        }
    }

    /// Whether `function` may be on a suspended stack without a frame, and so runs again.
    fn replays(&self, function: u32) -> bool {
        use Role::{Bottom, Excluded, SuspendingImport, Top};
        matches!(self.roles[function as usize], SuspendingImport | Bottom | Top | Excluded)
    }

    pub fn needs_arguments(&self, callee: Callee) -> bool {
        match callee {
            Callee::Direct(function) => !self.is_instrumented(function),
            _ => self.replaying_classes.contains(&callee),
        }
    }
}

fn makes_calls(summary: &Summary, roles: &[Role]) -> bool {
    summary.calls.iter().any(|&callee| control(roles, callee).is_none())
}

fn control(roles: &[Role], callee: Callee) -> Option<Control> {
    match callee {
        Callee::Direct(function) => match roles.get(function as usize) {
            Some(&Role::Control(control)) => Some(control),
            _ => None,
        },
        _ => None,
    }
}

fn roles(input: &Input, summaries: &[Summary], lists: &Lists, memory: Target) -> Result<Vec<Role>> {
    let mut roles = Vec::with_capacity(summaries.len());
    for (function, import) in (0..).zip(input.function_imports()) {
        roles.push(match import.module {
            abi::IMPORT_MODULE => {
                Role::Control(control_import(import.name, input.signature(function), memory)?)
            }
            _ if lists.suspending_imports[function as usize] => Role::SuspendingImport,
            _ => Role::Import,
        });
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

fn control_import(name: &str, signature: &Signature, memory: Target) -> Result<Control> {
    let import = format!("{}.{name}", abi::IMPORT_MODULE);
    let Some(control) = Control::ALL.into_iter().find(|control| control.name() == name) else {
        return Err(Error::Options(format!("the import {import:?} is none of the five control functions")));
    };
    let expected = match control {
        Control::StartUnwind | Control::StartRewind => Signature::new([memory.pointer()], []),
        Control::StopUnwind | Control::StopRewind => Signature::default(),
        Control::GetState => Signature::new([], [wasm_encoder::ValType::I32]),
    };
    if *signature != expected {
        let Signature { params, results } = expected;
        return Err(Error::Options(format!(
            "the import {import:?} must have the type {params:?} -> {results:?}"
        )));
    }
    Ok(control)
}

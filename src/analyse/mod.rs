//! The call graph: which functions may suspend, and why.

mod indirect;
mod inhabited;
mod jumps;
mod lists;
mod memory;
mod propagate;
mod roles;
mod scan;
mod stack;
mod tail_calls;

pub(crate) use indirect::{Class, Slots, Table};
pub(crate) use memory::Target;
pub(crate) use propagate::Reason;
pub(crate) use roles::{Intrinsic, Role};
pub(crate) use scan::Summary;
pub(crate) use stack::ShadowStack;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::Callee;
use crate::read::Input;
use crate::{Options, Result, Warning};
use inhabited::Inhabited;
use lists::Lists;
use roles::makes_calls;
use tail_calls::TailCalls;

pub(crate) struct Analysis {
    pub names: Vec<Option<String>>,
    pub roles: Vec<Role>,
    pub summaries: Vec<Summary>,
    pub tables: Vec<Table>,
    pub classes: BTreeMap<Callee, Class>,
    /// The functions whose reference the module takes.
    pub referenced: Vec<u32>,
    pub reasons: FxHashMap<Callee, Reason>,
    /// What may return with a `longjmp` under way.
    pub jumps: FxHashSet<Callee>,
    /// Some passive element segment holds references other than to functions.
    pub has_passive_objects: bool,
    global_names: Vec<Option<String>>,
    pub memory: Target,
    pub stack: ShadowStack,
    pub tail_calls: TailCalls,
    pub inhabited: Inhabited,
    /// A legacy handler contains a site, so the module's exceptions are translated.
    pub translates_legacy_exceptions: bool,
    /// The functions that have no value to return and so unwind by throwing, those that may tail-call
    /// one, and the classes that have either. Empty if there is none of the first kind.
    throwing: FxHashSet<Callee>,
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
        let stack = ShadowStack::find(input, module, &summaries, &options.stack_pointer)?;
        let tables = indirect::tables(input, module, &summaries);
        let referenced = indirect::referenced_functions(module, &summaries);
        let classes =
            indirect::classes(input, referenced.clone(), &summaries, &tables, options.closed_tables);
        let roles = roles::assign(input, &summaries, &lists, memory, options)?;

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
            referenced,
            reasons,
            jumps: FxHashSet::default(),
            has_passive_objects: module.elements.iter().any(indirect::holds_objects),
            global_names: module.globals.iter().map(|global| global.name.clone()).collect(),
            memory,
            stack,
            tail_calls: TailCalls::default(),
            inhabited: Inhabited::new(&input.types),
            translates_legacy_exceptions: false,
            throwing: FxHashSet::default(),
            listed,
            preempted,
            replaying_classes: FxHashSet::default(),
        };
        analysis.jumps = analysis.find_jumps();
        analysis.check_intrinsics(input, options)?;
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
            |function: u32| !self.inhabited.all(&input.types, &input.signature(function).results);
        let unwinds_by_throwing = instrumented.iter().copied().any(has_no_result);
        if unwinds_by_throwing {
            let throws = |function: u32| {
                has_no_result(function) || !self.summaries[function as usize].tail_calls.is_empty()
            };
            let classes = self.classes.iter().filter(|(_, class)| class.members.iter().copied().any(throws));
            let functions =
                instrumented.iter().copied().filter(|&function| throws(function)).map(Callee::Direct);
            self.throwing = functions.chain(classes.map(|(&callee, _)| callee)).collect();
        }
        // Engines refuse a module that mixes the two kinds of exception handling.
        let would_mix =
            unwinds_by_throwing && self.summaries.iter().any(|summary| summary.has_legacy_exceptions);
        let mut in_handlers = self.summaries.iter().flat_map(|summary| &summary.calls_in_handlers);
        let jumps_into_handler = in_handlers.any(|&callee| self.is_setjmp(callee));
        self.translates_legacy_exceptions =
            !options.keep_legacy_exceptions && (suspends_in_handler || jumps_into_handler || would_mix);
    }

    /// Names a global of the input in a message.
    pub fn describe_global(&self, global: u32) -> String {
        match self.global_names.get(global as usize) {
            Some(Some(name)) => format!("global {global} {name:?}"),
            _ => format!("global {global}"),
        }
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
        match self.roles[function as usize] {
            Role::Intrinsic(intrinsic) => intrinsic.suspends(),
            role => matches!(role, SuspendingImport | Bottom | Top | Excluded),
        }
    }

    /// Whether every unwind leaves `callee` through its own save code, which returns zeros.
    pub fn saves_own_frame(&self, callee: Callee) -> bool {
        let Callee::Direct(function) = callee else { return false };
        self.is_instrumented(function)
            && self.reasons[&callee] != Reason::Listed
            && self.summaries[function as usize].tail_calls.is_empty()
    }

    /// Whether `callee` comes back for no other reason than an unwind.
    pub fn only_unwinds(&self, callee: Callee) -> bool {
        matches!(callee, Callee::Direct(function) if self.summaries[function as usize].never_returns)
            && self.saves_own_frame(callee)
            && !self.jumps.contains(&callee)
    }

    /// Such an unwind also passes through whatever is not instrumented.
    pub fn may_unwind_by_throwing(&self, callee: Callee) -> bool {
        !self.throwing.is_empty() && (self.throwing.contains(&callee) || self.needs_arguments(callee))
    }

    pub fn needs_arguments(&self, callee: Callee) -> bool {
        match callee {
            Callee::Direct(function) => !self.is_instrumented(function),
            _ => self.replaying_classes.contains(&callee),
        }
    }
}

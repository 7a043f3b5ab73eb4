//! What a rewrite instruments, why, and at what cost.

mod deepest;
mod html;
mod text;
mod treemap;

use rustc_hash::FxHashMap;
use serde::Serialize;
use wasmparser::ExternalKind;

use crate::analyse::Reason;
use crate::description::import_name;
use crate::ir::Callee;
use crate::runtime::Needs;
use crate::write::Linked;
use crate::{Context, Error, Output, Result, demangle};

/// What [`explain`](crate::explain()) found. It serialises as `explain --json` prints it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The rewrite that is explained.
    #[serde(rename = "summary", serialize_with = "summary")]
    pub output: Output,
    /// Every function of the input, imports too, by index.
    pub functions: Vec<Function>,
    /// The classes of indirect calls that may suspend.
    pub indirect_calls: Vec<IndirectCall>,
    /// How large a buffer the deepest stack needs.
    pub buffer: Buffer,
}

fn summary<S: serde::Serializer>(output: &Output, serializer: S) -> Result<S::Ok, S::Error> {
    output.report.serialize(serializer)
}

/// A function of the input.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Function {
    /// Its index.
    pub index: u32,
    /// Its name as lists match it.
    pub name: Option<String>,
    /// Its name demangled, or its index.
    pub label: String,
    /// Whether it can now suspend.
    pub instrumented: bool,
    /// Why it may suspend, if it may.
    pub cause: Option<Cause>,
    /// The size of its body in the input.
    pub input_bytes: usize,
    /// How much its body has grown.
    pub added_bytes: usize,
    /// The size of its frame, if it has one.
    pub frame_bytes: u32,
    /// What is instrumented because of it.
    pub pulls_in: Cost,
}

/// The indirect calls that have one table, or none, and one signature.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct IndirectCall {
    /// The instruction and its type.
    pub label: String,
    /// Why they may suspend.
    pub cause: Cause,
    /// What is instrumented because of them.
    pub pulls_in: Cost,
}

/// The functions whose shortest chain of calls to a suspension goes through something.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Cost {
    /// How many they are.
    pub functions: usize,
    /// How much they have grown.
    pub added_bytes: usize,
}

/// Why something may suspend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Cause {
    /// It is an import that may.
    Import,
    /// It starts an unwind or stops a rewind.
    Runtime,
    /// It has pause points.
    Preempted,
    /// It is on the add-list or the only-list.
    Listed,
    /// It may reach a function from outside the module.
    Open,
    /// It may call this entry of [`Explanation::functions`].
    Function(usize),
    /// It makes calls of this entry of [`Explanation::indirect_calls`].
    IndirectCall(usize),
}

/// The buffer that the deepest stack needs. Functions are given by index, callers first.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Buffer {
    /// No stack within one call from the host is larger.
    Bounded {
        /// The frames' sizes added up.
        bytes: u64,
        /// That stack.
        functions: Vec<u32>,
    },
    /// There is no bound.
    Recursive {
        /// Each of these may call the next, and the last the first.
        functions: Vec<u32>,
    },
}

/// The shortest chain of calls from a function to a suspension. It is empty if there is none.
#[derive(Clone, Debug, Serialize)]
pub struct Why {
    /// The function that was asked about.
    pub function: String,
    /// Each step's name, and what it does.
    pub chain: Vec<(String, String)>,
}

pub(crate) struct Findings(Vec<Function>, Vec<IndirectCall>, Buffer);

impl Findings {
    pub fn with(self, output: Output) -> Explanation {
        let mut explanation =
            Explanation { output, functions: self.0, indirect_calls: self.1, buffer: self.2 };
        explanation.add_up_costs();
        explanation
    }
}

pub(crate) fn find(context: &Context, needs: &Needs, linked: &Linked) -> Findings {
    let Context { input, analysis, .. } = context;
    let classes: Vec<_> =
        analysis.classes.keys().filter(|class| analysis.reasons.contains_key(class)).collect();
    let cause = |callee: &Callee| {
        Some(match *analysis.reasons.get(callee)? {
            Reason::Import => Cause::Import,
            Reason::Runtime => Cause::Runtime,
            Reason::Preempted => Cause::Preempted,
            Reason::Listed => Cause::Listed,
            Reason::Open => Cause::Open,
            Reason::Reaches(Callee::Direct(function)) => Cause::Function(function as usize),
            Reason::Reaches(class) => Cause::IndirectCall(classes.binary_search(&&class).ok()?),
        })
    };
    let exports = input.exports.iter().rev().filter(|export| export.kind == ExternalKind::Func);
    let mut names: FxHashMap<_, _> = exports.map(|export| (export.index, export.name.to_owned())).collect();
    names
        .extend(input.defined_functions().filter_map(|index| Some((index, context.name(index)?.to_owned()))));
    names.extend((0..).zip(input.function_imports().map(|import| import_name(import.module, import.name))));

    let mut functions: Vec<_> = (0..input.functions.len() as u32)
        .map(|index| Function {
            index,
            label: names
                .get(&index)
                .map_or_else(|| format!("function {index}"), |name| demangle::readable(name)),
            name: names.remove(&index),
            instrumented: analysis.is_instrumented(index),
            cause: cause(&Callee::Direct(index)),
            input_bytes: 0,
            added_bytes: 0,
            frame_bytes: needs.frame_bytes[index as usize],
            pulls_in: Cost::default(),
        })
        .collect();
    for written in &linked.functions {
        let Some(original) = written.original else { continue };
        let function = &mut functions[original as usize];
        function.input_bytes = input.body(original).1.range().len();
        function.added_bytes += written.bytes(input).len();
    }
    functions.iter_mut().for_each(|function| {
        function.added_bytes = function.added_bytes.saturating_sub(function.input_bytes)
    });

    let indirect_calls = classes.iter().filter_map(|&class| {
        Some(IndirectCall {
            label: text::class_label(context, *class),
            cause: cause(class)?,
            pulls_in: Cost::default(),
        })
    });
    Findings(functions, indirect_calls.collect(), deepest::buffer(context, &needs.frame_bytes))
}

impl Explanation {
    /// The label and the cause of what `cause` points at.
    fn step(&self, cause: Cause) -> Option<(&str, Option<Cause>)> {
        match cause {
            Cause::Function(index) => {
                self.functions.get(index).map(|function| (&*function.label, function.cause))
            }
            Cause::IndirectCall(index) => {
                self.indirect_calls.get(index).map(|call| (&*call.label, Some(call.cause)))
            }
            _ => None,
        }
    }

    /// The causes form a forest. Each node's cost is passed on once all of its children's has come.
    fn add_up_costs(&mut self) {
        let count = self.functions.len();
        let causes =
            self.functions.iter().map(|f| f.cause).chain(self.indirect_calls.iter().map(|c| Some(c.cause)));
        let parents: Vec<_> = causes
            .map(|cause| match cause? {
                Cause::Function(index) => Some(index),
                Cause::IndirectCall(index) => Some(count + index),
                _ => None,
            })
            .collect();
        let mut children = vec![0; parents.len()];
        parents.iter().flatten().for_each(|&parent| children[parent] += 1);
        let mut costs = vec![Cost::default(); parents.len()];
        let mut ready: Vec<_> = (0..parents.len()).filter(|&node| children[node] == 0).collect();
        while let Some(node) = ready.pop() {
            let Some(parent) = parents[node] else { continue };
            let own = self.functions.get(node);
            costs[parent].functions += costs[node].functions + usize::from(own.is_some());
            costs[parent].added_bytes +=
                costs[node].added_bytes + own.map_or(0, |function| function.added_bytes);
            children[parent] -= 1;
            ready.extend((children[parent] == 0).then_some(parent));
        }
        let slots = self
            .functions
            .iter_mut()
            .map(|f| &mut f.pulls_in)
            .chain(self.indirect_calls.iter_mut().map(|c| &mut c.pulls_in));
        slots.zip(costs).for_each(|(slot, cost)| *slot = cost);
    }

    /// Why a function may suspend. It is given by name, by index, or by a part of its demangled name.
    pub fn why(&self, function: &str) -> Result<Why> {
        let is_exact = |f: &&Function| {
            f.name.as_deref() == Some(function) || f.label == function || f.index.to_string() == function
        };
        let mut found: Vec<_> = self.functions.iter().find(is_exact).into_iter().collect();
        if found.is_empty() {
            found = self
                .functions
                .iter()
                .filter(|candidate| candidate.label.contains(function))
                .take(6)
                .collect();
        }
        let [found] = found[..] else {
            let names: Vec<_> = found.iter().map(|candidate| &candidate.label).collect();
            let cause = if names.is_empty() {
                "no function".into()
            } else {
                format!("several functions, such as {names:?}")
            };
            return Err(Error::Options(format!("{function:?} names {cause}")));
        };
        let first = found.cause.map(|cause| (found.label.as_str(), Some(cause)));
        let steps = std::iter::successors(first, |&(_, cause)| self.step(cause?));
        let chain = steps.map(|(label, cause)| {
            (
                label.into(),
                cause.map_or("starts a rewind or stops an unwind".into(), |cause| self.describe(cause)),
            )
        });
        Ok(Why { function: found.label.clone(), chain: chain.collect() })
    }
}

//! Translates legacy exception handling to `try_table`.
//!
//! A legacy handler can only be entered by an exception, so a rewind could not get back into it,
//! and what it would rethrow has no name. After translation it is ordinary code, and the exception
//! is in a local.
//!
//! ```text
//! try                     block $done
//!   A                       block $all (result exnref)
//! catch $tag                  block $tagged
//!   B                           try_table (catch $tag $tagged) (catch_all_ref $all) A end
//! catch_all                     br $done
//!   C                         end B br $done
//!   rethrow 0               end local.set $exception
//! end                       C local.get $exception throw_ref
//!                         end
//! ```
//!
//! `delegate` catches everything and throws it again just inside the construct that it names.

use std::collections::VecDeque;

use wasm_encoder::{Instruction, ValType};

use crate::ir::{Body, Catch, Effect, Kind, Label, Op, Shape};
use crate::read::Input;

/// What happens later in a construct, which its translation must know at the start.
#[derive(Clone, Default)]
struct Survey {
    /// The tag of each handler, and whether it rethrows.
    handlers: Vec<(Option<u32>, bool)>,
    delegates_to: Option<Label>,
    receives_delegates: bool,
}

/// A construct that is being translated.
#[derive(Clone, Default)]
struct Progress {
    /// The `try_table`, while it is open.
    table: Option<Label>,
    /// The block that delegated exceptions branch out of, while it is open.
    landing: Option<Label>,
    /// The handlers that are still to come.
    catches: VecDeque<Catch>,
    /// The local with the exception of the current handler.
    exception: Option<u32>,
}

pub(crate) fn translate(input: &Input, body: &mut Body) {
    let surveys = survey(body);
    let progress = vec![Progress::default(); surveys.len()];
    let ops = body.take_ops();
    let mut translator = Translator { input, body, surveys, progress, free_locals: Vec::new() };
    translator.open_landing(Label::FUNCTION);
    ops.into_iter().for_each(|op| translator.op(op));
}

fn survey(body: &Body) -> Vec<Survey> {
    let mut surveys = vec![Survey::default(); body.labels.len()];
    for op in &body.ops {
        match op.kind {
            Kind::Catch(label, tag) => surveys[label.index()].handlers.push((tag, false)),
            Kind::Rethrow(label) => {
                if let Some((_, rethrows)) = surveys[label.index()].handlers.last_mut() {
                    *rethrows = true;
                }
            }
            Kind::Delegate(label, target) => {
                surveys[label.index()].delegates_to = Some(target);
                surveys[target.index()].receives_delegates = true;
            }
            _ => {}
        }
    }
    surveys
}

struct Translator<'a> {
    input: &'a Input<'a>,
    body: &'a mut Body,
    surveys: Vec<Survey>,
    progress: Vec<Progress>,
    free_locals: Vec<u32>,
}

impl Translator<'_> {
    fn op(&mut self, op: Op) {
        match op.kind {
            Kind::Open(label) if self.body[label].shape == Shape::Try => self.open_try(label, op),
            Kind::Open(label) => {
                self.body.ops.push(op);
                self.open_landing(label);
            }
            Kind::Catch(label, _) => {
                self.end_arm(label);
                self.start_handler(label, op);
            }
            Kind::End(label) | Kind::Delegate(label, _) => {
                self.end_arm(label);
                self.body.ops.push(self.body.end(label).at(op.origin));
            }
            Kind::Rethrow(label) => {
                let exception = self.progress[label.index()].exception.map(|local| self.body.get(local));
                self.body.ops.extend(exception.map(|get| get.at(op.origin)));
                self.throw();
            }
            _ => self.body.ops.push(op),
        }
    }

    fn open_try(&mut self, label: Label, op: Op) {
        let Survey { handlers, delegates_to, .. } = self.surveys[label.index()].clone();
        let (params, results) = (self.body[label].params, self.body[label].results);
        self.body[label].shape = Shape::Block;
        self.body.ops.push(op);

        let mut catches = VecDeque::new();
        for &(tag, passes_exception) in handlers.iter().rev() {
            let payload = tag.map(|tag| &self.input.types.signature(self.input.tags[tag as usize]).params);
            let mut caught = payload.cloned().unwrap_or_default();
            caught.extend(passes_exception.then_some(ValType::EXNREF));
            let caught = self.body.list(&caught);
            let label = self.open(Shape::Block, params, caught);
            catches.push_front(Catch { tag, passes_exception, label });
        }
        let landing = delegates_to.and_then(|target| self.progress[target.index()].landing);
        let delegation = landing.map(|label| Catch { tag: None, passes_exception: true, label });
        let clauses = catches.iter().copied().chain(delegation).collect();
        let table = Some(self.open(Shape::TryTable(clauses), params, results));
        self.progress[label.index()] = Progress { table, catches, ..Progress::default() };
        self.open_landing(label);
    }

    fn open(&mut self, shape: Shape, params: crate::ir::TypeList, results: crate::ir::TypeList) -> Label {
        let label = self.body.label(shape, params, results);
        self.body.ops.push(self.body.open(label));
        label
    }

    fn open_landing(&mut self, label: Label) {
        if self.surveys[label.index()].receives_delegates {
            let exception = self.body.list(&[ValType::EXNREF]);
            self.progress[label.index()].landing =
                Some(self.open(Shape::Block, self.body[label].params, exception));
        }
    }

    /// Ends the body or the current handler of `label`.
    fn end_arm(&mut self, label: Label) {
        let progress = &mut self.progress[label.index()];
        let (landing, table) = (progress.landing.take(), progress.table.take());
        self.free_locals.extend(progress.exception.take());
        if let Some(landing) = landing {
            self.body.leave_to(label);
            self.body.ops.push(self.body.end(landing));
            self.throw();
        }
        self.body.ops.extend(table.map(|table| self.body.end(table)));
    }

    fn start_handler(&mut self, label: Label, op: Op) {
        let Some(catch) = self.progress[label.index()].catches.pop_front() else { return };
        self.body.leave_to(label);
        self.body.ops.push(self.body.end(catch.label).at(op.origin));
        if catch.passes_exception {
            let local = self.free_locals.pop().unwrap_or_else(|| self.body.local(ValType::EXNREF));
            self.body.ops.push(self.body.set(local));
            self.progress[label.index()].exception = Some(local);
        }
    }

    fn throw(&mut self) {
        let throw = self.body.generate(Instruction::ThrowRef, Effect::Throw, 1, &[]);
        self.body.ops.push(throw);
    }
}

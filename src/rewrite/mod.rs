//! Carries out the plan for one function.
//!
//! ```text
//! block $unwind (result i32)
//!   block $site1 block $site0
//!     global.get $state
//!     if  (restore the frame)  br_table $site0 $site1  end
//!     ...the code before the first call...
//!   end
//!   (arguments) call $f
//!   (0)  global.get $state  br_if $unwind  drop
//!   ...
//!   end
//!   (arguments) call $g
//!   (1)  global.get $state  br_if $unwind  drop
//!   ...
//!   return
//! end
//! (save the frame)  (junk results)
//! ```

mod dispatch;
mod frame;
mod lean;
mod nullable;
mod site;

use wasm_encoder::{AbstractHeapType, BlockType, ValType};

use crate::error::describe_function;
use crate::ir::{Body, Callee, Code, Encoder, Kind, Label, Shape, TypeList};
use crate::layout::Fixed;
use crate::plan::{self, Chunk, Landings, Plan, Usage};
use crate::{Context, Optimize, Result, limits, lower, read};

/// A function of the output.
#[derive(Default)]
pub(crate) struct Rewritten {
    /// `None` if the input's bytes will do.
    pub code: Option<Code>,
    /// The copy that it resumes in, if it is split.
    pub resumer: Option<Code>,
    pub site_count: u32,
    pub chunks: Vec<Chunk>,
    /// The hierarchies of the references in its frame.
    pub kept: Vec<AbstractHeapType>,
}

/// Rewrites a function that the input defines.
pub(crate) fn function(context: &Context, index: u32) -> Result<Rewritten> {
    let analysis = context.analysis;
    let summary = &analysis.summaries[index as usize];
    let translates = analysis.translates_legacy_exceptions && summary.has_legacy_exceptions;
    let is_instrumented = analysis.is_instrumented(index);
    let has_checks = summary.calls.iter().any(|&callee| lower::checks::is_checked(context, index, callee));
    let has_jumps = lower::longjmp::is_needed(context, index);
    let notes_drops = summary.drops_segments && context.exposes_state();
    if !(is_instrumented || translates || has_checks || has_jumps || notes_drops) && context.keeps_indices {
        return Ok(Rewritten::default());
    }

    let mut body = read::decode(context.input, index)?;
    if translates {
        lower::legacy::translate(context.input, &mut body);
    }
    if has_checks {
        lower::checks::add(context, index, &mut body);
    }
    if analysis.is_preempted(index) {
        let counter = context.layout.fixed(Fixed::Counter);
        lower::preempt::add_pause_points(&mut body, counter, analysis.pauses_on_entry(index));
    }
    if has_jumps {
        lower::longjmp::lower(context, index, &mut body)?;
    }
    if is_instrumented {
        plan::sites::mark_suspensions(context, index, &mut body);
    }
    let forwards =
        is_instrumented && summary.tail_calls.iter().any(|&callee| analysis.may_suspend(index, callee));
    instrument(context, index, body, forwards)
}

/// Makes the thunk, numbered `index`, for tail calls to `callee`.
pub(crate) fn thunk(context: &Context, index: u32, callee: Callee) -> Result<Rewritten> {
    instrument(context, index, lower::thunk::thunk(context, callee), !matches!(callee, Callee::Direct(_)))
}

fn instrument(context: &Context, index: u32, mut body: Body, forwards: bool) -> Result<Rewritten> {
    if body.sites.is_empty() {
        check_locals(context, index, &body)?;
        let mut encoder = Encoder::new(context, &body, nullable::relaxed_locals(&body, &[]));
        if forwards {
            frame::forward_always(&mut encoder);
        }
        body.ops.iter().for_each(|op| encoder.op(op));
        return Ok(Rewritten { code: Some(encoder.code), ..Rewritten::default() });
    }

    let saved = plan::prepare(context, &mut body);
    let site_count = body.sites.len() as u32;
    let is_fast = context.options.optimize == Optimize::Speed;
    let original =
        (is_fast && context.thunk(index).is_none() && lean::pays(&body, &saved)).then(|| body.clone());
    // A copy is made as by default, since it runs only after a suspension.
    let usage = if is_fast && original.is_none() || plan::has_interpreter_loop(&body) {
        Usage::exact(&body, &saved)
    } else {
        Usage::rough(&body, &saved)
    };
    let mut plan = plan::plan(context, &mut body, &saved, &usage);

    let write = |body, plan: &Plan, form| Writer::write(context, index, body, plan, form, forwards);
    let (code, resumer) = match original {
        Some(original) => {
            plan::prune(&mut body, &plan.regions.all[0]);
            let copy = write(body, &plan, Form::Copy)?;
            if !usage.is_exact {
                plan.landings = Landings::new(&Usage::exact(&original, &saved));
            }
            (write(original, &plan, Form::Lean)?, Some(copy))
        }
        None => (write(body, &plan, Form::Plain)?, None),
    };
    let chunks = plan.frame.chunks.iter().map(|&(chunk, _)| chunk).collect();
    let kept = plan.frame.references.iter().map(|(batch, _)| batch.top).collect();
    Ok(Rewritten { code: Some(code), resumer, site_count, chunks, kept })
}

fn check_locals(context: &Context, index: u32, body: &Body) -> Result<()> {
    limits::check(body.locals.len() as u64, limits::FUNCTION_LOCALS, || {
        format!("the number of locals in the rewritten {}", describe_function(index, context.name(index)))
    })
}

/// Writes a function that has sites.
struct Writer<'a> {
    encoder: Encoder<'a>,
    plan: &'a Plan,
    index: u32,
    state: u32,
    /// The block that ends at each landing. Empty if the only site saves the frame itself.
    landings: Vec<Label>,
    is_numbered: bool,
    /// It makes tail calls, so a rewind that enters it may be meant for another function.
    forwards: bool,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// It resumes in itself.
    Plain,
    /// The two halves of a function that is split.
    Lean,
    Copy,
}

impl Writer<'_> {
    fn write(
        context: &Context,
        index: u32,
        mut body: Body,
        plan: &Plan,
        form: Form,
        forwards: bool,
    ) -> Result<Code> {
        let is_numbered = body.sites.len() > 1;
        let number = if is_numbered { body.list(&[ValType::I32]) } else { TypeList::default() };
        let landings = if site::saves_in_place(&body, plan) { 0 } else { plan.landings.all.len() };
        let landings = (0..landings).map(|_| body.label(Shape::Block, TypeList::default(), number)).collect();
        check_locals(context, index, &body)?;

        let kept: Vec<_> = plan.frame.references.iter().flat_map(|(_, locals)| locals).copied().collect();
        let encoder = Encoder::new(context, &body, nullable::relaxed_locals(&body, &kept));
        let state = context.layout.fixed(Fixed::State);
        let mut writer = Writer { encoder, plan, index, state, landings, is_numbered, forwards, form };
        if form == Form::Lean {
            writer.hand_rewind_to_copy();
        }
        writer.landings.iter().for_each(|&landing| writer.encoder.open(landing));
        writer.instructions();
        writer.land();
        writer.encoder.end();
        Ok(writer.encoder.code)
    }

    /// Writes all of the body but its last `end`.
    fn instructions(&mut self) {
        let ops = &self.encoder.body.ops;
        let mut rest = &ops[..];
        while let [op, after @ ..] = rest {
            rest = after;
            match op.kind {
                Kind::Dispatch(region) => self.region_head(region as usize),
                Kind::Site(site) => rest = self.site(site as usize, op, after),
                Kind::End(Label::FUNCTION) => {
                    self.encoder.note_origin(op);
                    let falls_through =
                        !ops.iter().rev().nth(1).is_some_and(|last| last.kind.is_terminator());
                    if falls_through && !self.landings.is_empty() {
                        self.encoder.code.sink().return_();
                    }
                }
                _ => self.encoder.op(op),
            }
        }
    }

    fn if_suspending(&mut self) {
        self.test_state();
        self.encoder.code.sink().if_(BlockType::Empty);
    }

    /// Reads the state, for a branch that is taken only during a suspension.
    fn test_state(&mut self) {
        self.encoder.code.sink().global_get(self.state);
        if self.encoder.context.options.optimize == Optimize::Speed && self.form != Form::Copy {
            self.encoder.code.unlikely();
        }
    }
}

//! A call that may suspend, and the check after it.

use wasm_encoder::Instruction;

use super::{Form, Writer};
use crate::ir::{Body, Callee, Effect, Helper, Kind, Label, Op, Site, Symbol, opcode};
use crate::layout::Fixed;
use crate::plan::Plan;

/// Whether the frame is saved just after the function's only site, which is shorter than a branch.
/// In a loop that would be in the way, and an unwind that throws must be outside any handler.
pub(super) fn saves_in_place(body: &Body, plan: &Plan) -> bool {
    matches!(body.sites[..], [Site { catches_unwind: false, .. }]) && plan.regions.all.len() == 1
}

impl Writer<'_> {
    /// Writes a site, and returns the instructions `after` it that are still to be written.
    pub(super) fn site<'o>(&mut self, index: usize, op: &Op, after: &'o [Op]) -> &'o [Op] {
        let site = self.encoder.body.sites[index];
        let number = self.plan.regions.site_numbers[index];
        let landing = self.plan.landings.of_site[index];
        self.encoder.note_origin(op);
        if site.catches_unwind {
            self.call_catching_unwind(site, number, self.landings[landing]);
        } else {
            self.call(site);
        }

        let pushes_number = self.is_numbered && !(number == 0 && site.unwinds_with_zero);
        if pushes_number {
            self.push_number(number);
        }
        let unwind = self.landings.get(landing).copied();
        if let [Op { kind: Kind::Copied { effect: Effect::Trap, .. }, .. }, after_trap @ ..] = after
            && self.encoder.context.analysis.only_unwinds(site.callee)
        {
            self.unwind(unwind);
            return after_trap;
        }
        let Some(unwind) = unwind else {
            self.if_suspending();
            self.unwind(None);
            self.encoder.code.sink().end();
            return after;
        };
        self.test_state();
        self.encoder.branch(Instruction::BrIf, unwind);

        let drops =
            after.iter().take_while(|op| matches!(op.kind, Kind::Copied { effect: Effect::Drop, .. }));
        let after_drops = &after[drops.count()..];
        if self.leaves_without_looking(after_drops) {
            return after_drops;
        }
        if pushes_number {
            self.encoder.code.sink().drop();
        }
        after
    }

    /// Goes to a landing or, if there is none, saves the frame here.
    fn unwind(&mut self, landing: Option<Label>) {
        if let Some(landing) = landing {
            return self.encoder.branch(Instruction::Br, landing);
        }
        self.save_frame(true);
        self.encoder.code.sink().return_();
    }

    /// As 0, -1, 1, -2 and so on, since the constants from -64 to 63 take one byte.
    fn push_number(&mut self, number: u32) {
        self.encoder.code.sink().i32_const((number >> 1) as i32 ^ -(number as i32 & 1));
    }

    /// Whether `ops` branch away without using what is on the stack, which then need not be dropped.
    fn leaves_without_looking(&self, ops: &[Op]) -> bool {
        let mut height = 0;
        for op in ops {
            match op.kind {
                _ if op.pops > height => break,
                Kind::End(Label::FUNCTION) => return true,
                kind if kind.is_terminator() => return true,
                Kind::Copied { .. } | Kind::LocalGet(_) | Kind::LocalSet(_) | Kind::LocalTee(_) => {}
                Kind::GlobalGet { .. } | Kind::GlobalSet(_) | Kind::Call(_) | Kind::BrIf(_) => {}
                _ => break,
            }
            height = height - op.pops + op.pushes.len;
        }
        false
    }

    fn call(&mut self, site: Site) {
        let depth =
            site.guard_depth.map(|local| (local, self.encoder.context.layout.fixed(Fixed::GuardDepth)));
        if let Some((local, global)) = depth {
            self.encoder
                .code
                .sink()
                .global_get(global)
                .local_tee(local)
                .i32_const(1)
                .i32_add()
                .global_set(global);
        }
        match (site.callee, site.kept_callee) {
            (Callee::Table { ty, .. }, Some(kept)) if self.form != Form::Lean => {
                self.call_kept(site.callee, ty, kept)
            }
            (Callee::Direct(callee), _) if self.form == Form::Copy && self.is_likely_recursive(callee) => {
                self.call_resumer(callee)
            }
            _ => self.encoder.call(site.callee),
        }
        if let Some((local, global)) = depth {
            self.encoder.code.sink().local_get(local).global_set(global);
        }
    }

    fn is_likely_recursive(&self, callee: u32) -> bool {
        let analysis = self.encoder.context.analysis;
        let calls_back =
            || analysis.summaries[callee as usize].calls.binary_search(&Callee::Direct(self.index)).is_ok();
        analysis.is_instrumented(callee) && calls_back()
    }

    /// On a rewind, goes from copy to copy, so that a deep recursion needs no more stack than it had.
    fn call_resumer(&mut self, callee: u32) {
        let (input, code) = (self.encoder.context.input, &mut self.encoder.code);
        let signature = input.signature(callee);
        code.sink().global_get(self.state);
        code.open(opcode::IF, &signature.params, &signature.results, &input.types);
        code.call(Helper::Resumer(callee)).sink().else_().call(callee).end();
    }

    /// On a rewind, calls the function in `kept` rather than what is in its slot by now.
    fn call_kept(&mut self, callee: Callee, ty: u32, kept: u32) {
        let context = self.encoder.context;
        let signature = context.call_signature(callee);
        let scratch = || Symbol::Table("callee".into());
        let code = &mut self.encoder.code;
        code.sink().global_get(self.state);
        code.unlikely().open(opcode::IF, &signature.params, &signature.results, &context.input.types);
        code.sink().drop().i32_const(0).local_get(kept);
        code.symbolic(|sink, table| sink.table_set(table), scratch()).sink().i32_const(0);
        code.symbolic(|sink, table| sink.call_indirect(table, ty), scratch()).sink().else_();
        self.encoder.call(callee);
        self.encoder.code.sink().end();
    }

    fn call_catching_unwind(&mut self, site: Site, number: u32, unwind: Label) {
        const ONE_CATCH_BY_TAG: [u8; 2] = [1, 0];
        let context = self.encoder.context;
        let (signature, types) = (context.call_signature(site.callee), &context.input.types);
        let code = &mut self.encoder.code;
        code.open(opcode::BLOCK, &signature.params, &signature.results, types);
        code.open(opcode::BLOCK, &signature.params, &[], types);
        code.open(opcode::TRY_TABLE, &signature.params, &signature.results, types);
        code.bytes.extend(ONE_CATCH_BY_TAG);
        code.hole(Symbol::Tag);
        code.bytes.push(0);
        self.call(site);
        self.encoder.code.sink().end().br(1).end();
        if self.is_numbered {
            self.push_number(number);
        }
        let unwind = self.encoder.depth(unwind) + 1;
        self.encoder.code.sink().br(unwind).end();
    }
}

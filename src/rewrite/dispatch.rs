//! The code at the head of a region that sends a rewind to the right place.

use wasm_encoder::{BlockType, Instruction};

use super::Writer;
use crate::ir::Symbol;
use crate::limits::BR_TABLE_ENTRIES;
use crate::plan::{Region, Target};

/// An inner region with more sites than this is found by a comparison, which takes about as many
/// bytes. Table entries alone would repeat each site once for every loop round it.
const MOST_ENTRIES_PER_TARGET: u32 = 7;

impl Region {
    /// How many of the targets the table decides between. The last of those is its default.
    fn table_targets(&self) -> usize {
        let small = self.targets.partition_point(|target| target.site_count <= MOST_ENTRIES_PER_TARGET);
        self.targets.len().min(small + 1)
    }
}

impl Writer<'_> {
    pub(super) fn region_head(&mut self, index: usize) {
        let region = &self.plan.regions.all[index];
        region.blocks.iter().rev().for_each(|&block| self.encoder.open(block));
        if let (1.., [only], []) = (index, &region.targets[..], &self.plan.late.at_heads[index][..]) {
            if let Some(label) = only.label {
                self.test_state();
                self.encoder.branch(Instruction::BrIf, label);
            }
            return;
        }

        self.if_suspending();
        if index > 0 {
            self.restore_late(index);
        } else {
            self.restore_frame();
            if self.plan.restores_apart {
                self.encoder.code.sink().drop().end();
                self.if_suspending();
            } else if let [Target { label: None, .. }] = region.targets[..] {
                // Otherwise the site's number is used, or left behind by a branch.
                self.encoder.code.sink().drop();
            }
        }
        if self.ends_with_call(index) {
            self.encoder.code.call_runtime("expect_rewind");
        }
        self.choose(region, index == 0 && !self.plan.restores_apart);
        self.encoder.code.sink().end();
    }

    /// After a call no restored value is in a register, and V8 then moves far fewer values about on
    /// the normal path. That is worth three bytes where there are several values and several sites.
    fn ends_with_call(&self, region: usize) -> bool {
        let sites: u32 = self.plan.regions.all[region].targets.iter().map(|target| target.site_count).sum();
        sites >= 3 && self.plan.frame.slot_count() >= 3 || !self.plan.late.at_heads[region].is_empty()
    }

    /// The depth of a target from inside the `if`, whose own end is the head of the region.
    fn depth(&self, target: &Target) -> u32 {
        target.label.map_or(0, |label| self.encoder.depth(label) + 1)
    }

    fn choose(&mut self, region: &Region, mut is_on_stack: bool) {
        let mut load_site = |writer: &mut Self| {
            if !std::mem::take(&mut is_on_stack) {
                let site = Symbol::Global("site".into());
                writer.encoder.code.symbolic(|sink, global| sink.global_get(global), site);
            }
        };
        let (in_table, compared) = region.targets.split_at(region.table_targets());
        for target in compared.iter().rev() {
            load_site(self);
            let depth = self.depth(target);
            self.encoder.code.sink().i32_const(target.first_site as i32).i32_ge_u().br_if(depth);
        }

        let Some((last, others)) = in_table.split_last() else { return };
        let default = self.depth(last);
        let entries = others
            .iter()
            .flat_map(|target| std::iter::repeat_n(self.depth(target), target.site_count as usize));
        let entries: Vec<_> = entries.collect();
        if entries.is_empty() && default != 0 {
            self.encoder.code.sink().br(default);
        }
        let mut first = in_table[0].first_site;
        let mut tables = entries.chunks(BR_TABLE_ENTRIES).peekable();
        while let Some(table) = tables.next() {
            load_site(self);
            if tables.peek().is_some() {
                // The default of an overlong table's first part is the next part.
                self.encoder.code.sink().drop().block(BlockType::Empty);
                load_site(self);
                let depths = table.iter().map(|depth| depth + 1);
                self.encoder.code.sink().i32_const(first as i32).i32_sub().br_table(depths, 0).end();
            } else if first <= 3 && first as usize + table.len() <= BR_TABLE_ENTRIES {
                // Entries that are never used are shorter than a subtraction.
                let padded = [&[0; 3][..first as usize], table].concat();
                self.encoder.code.sink().br_table(padded, default);
            } else {
                self.encoder.code.sink().i32_const(first as i32).i32_sub().br_table(table.to_vec(), default);
            }
            first += table.len() as u32;
        }
    }
}

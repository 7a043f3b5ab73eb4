//! The code at the head of a region that sends a rewind to the right place.

use wasm_encoder::{BlockType, Instruction};

use super::Writer;
use crate::limits::BR_TABLE_ENTRIES;
use crate::plan::{Region, Regions, Target};

/// An inner region with more sites than this is found by a comparison, which takes about as many
/// bytes. Table entries alone would repeat each site once for every loop round it.
const MOST_ENTRIES_PER_TARGET: u32 = 7;

/// Whether the site's number is needed anywhere but in a single table on entry.
pub(super) fn needs_site_local(regions: &Regions) -> bool {
    let is_one_table = |region: &Region| region.table_targets() == region.targets.len();
    regions.all.iter().enumerate().any(|(index, region)| match index {
        0 => !is_one_table(region) || regions.site_numbers.len() > BR_TABLE_ENTRIES,
        _ => region.targets.len() > 1,
    })
}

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
        if let (1.., [only]) = (index, &region.targets[..]) {
            if let Some(label) = only.label {
                self.test_state();
                self.encoder.branch(Instruction::BrIf, label);
            }
            return;
        }

        self.test_state();
        self.encoder.code.sink().if_(BlockType::Empty);
        let mut is_on_stack = index == 0 && self.is_numbered;
        if index == 0 {
            self.restore_frame();
        }
        if is_on_stack {
            is_on_stack = region.targets.len() > 1;
            match (self.site_local, is_on_stack) {
                (Some(local), true) => _ = self.encoder.code.sink().local_tee(local),
                (Some(local), false) => _ = self.encoder.code.sink().local_set(local),
                (None, _) => {}
            }
        }
        self.choose(region, is_on_stack);
        self.encoder.code.sink().end();
    }

    /// The depth of a target from inside the `if`, whose own end is the head of the region.
    fn depth(&self, target: &Target) -> u32 {
        target.label.map_or(0, |label| self.encoder.depth(label) + 1)
    }

    fn choose(&mut self, region: &Region, mut is_on_stack: bool) {
        let site_local = self.site_local.unwrap_or_default();
        let mut load_site = |writer: &mut Self| {
            if !std::mem::take(&mut is_on_stack) {
                writer.encoder.code.sink().local_get(site_local);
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
            let mut sink = self.encoder.code.sink();
            if tables.peek().is_some() {
                // The default of an overlong table's first part is the next part.
                sink.drop().block(BlockType::Empty).local_get(site_local).i32_const(first as i32).i32_sub();
                sink.br_table(table.iter().map(|depth| depth + 1), 0).end();
            } else if first <= 3 && first as usize + table.len() <= BR_TABLE_ENTRIES {
                // Entries that are never used are shorter than a subtraction.
                let padded = [&[0; 3][..first as usize], table].concat();
                sink.br_table(padded, default);
            } else {
                sink.i32_const(first as i32).i32_sub().br_table(table.iter().copied(), default);
            }
            first += table.len() as u32;
        }
    }
}

//! Makes every site reachable by a branch from the head of its region.
//!
//! A *region* is the function's body, or the body of a `loop`, `try` or `try_table` that encloses a
//! site: those cannot be entered except at the head. A `block` may start earlier without changing
//! its meaning, so each block round a site starts at the head of its region instead, and each `if`
//! round a site becomes such blocks. A resume point is then just the end of one more block.
//!
//! ```text
//! A                          block $if block $resume
//! if                           (dispatch)
//!   B                          A  i32.eqz  br_if $if
//!   (resume) call $f           B
//! end                        end call $f
//!                            end
//! ```
//!
//! The alternative, a guard round every stretch of code, costs the normal path a test for each.

use wasm_encoder::{Instruction, ValType};

use crate::ir::{Body, Effect, Kind, Label, Op, Shape, Site};
use crate::read::Input;

pub(crate) struct Regions {
    /// The function's own comes first, and each comes before those inside it.
    pub all: Vec<Region>,
    /// The number of each site. The sites in a region have consecutive numbers.
    pub site_numbers: Vec<u32>,
}

#[derive(Default)]
pub(crate) struct Region {
    /// The blocks that start at its head, innermost first.
    pub blocks: Vec<Label>,
    /// Its own sites and the regions directly inside it, in the order of their numbers.
    pub targets: Vec<Target>,
}

#[derive(Clone, Copy)]
pub(crate) struct Target {
    /// The block whose end is the resume point, or `None` if that is the head of the region.
    pub label: Option<Label>,
    pub first_site: u32,
    pub site_count: u32,
    pub(super) entry: Entry,
}

#[derive(Clone, Copy)]
pub(super) enum Entry {
    Site(u32),
    Region(usize),
}

pub(crate) fn hoist(input: &Input, body: &mut Body) -> Regions {
    let ops = body.take_ops();
    let mut states = vec![State::default(); body.labels.len()];
    for op in &ops {
        if let Kind::Else(label) = op.kind {
            states[label.index()].has_else = true;
        }
    }
    let mut hoister = Hoister {
        input,
        body,
        states,
        regions: Vec::new(),
        open: Vec::new(),
        resume: None,
        aliases: Vec::new(),
    };
    hoister.enter(Label::FUNCTION);
    for (at, &op) in ops.iter().enumerate() {
        hoister.op(op, ops.get(at + 1).map(|next| next.kind));
    }
    let Hoister { regions, aliases, .. } = hoister;
    redirect(body, &aliases);
    number(regions, &body.sites)
}

/// What is known about one of the constructs that the body had at the start.
#[derive(Clone, Copy, Default)]
struct State {
    has_else: bool,
    /// For an `if` that is taken apart: what ends where its `else` was.
    first_arm: Option<Label>,
    /// For a block that has not been hoisted: the position of its start.
    start: Option<usize>,
}

struct Hoister<'a> {
    input: &'a Input<'a>,
    body: &'a mut Body,
    states: Vec<State>,
    regions: Vec<Region>,
    /// The open regions, with the construct of each.
    open: Vec<(usize, Label)>,
    /// The label of the latest resume point.
    resume: Option<Label>,
    /// Blocks that were removed, each with the label that stands in for it.
    aliases: Vec<(Label, Label)>,
}

impl Hoister<'_> {
    fn op(&mut self, op: Op, next: Option<Kind>) {
        let encloses_site = |label: Label| self.body[label].encloses_site();
        match op.kind {
            Kind::Resume => self.resume = self.resume_label(),
            Kind::Site(site) => {
                self.add_target(Entry::Site(site));
                self.body.ops.push(op);
            }
            Kind::Open(label) if encloses_site(label) => match self.body[label].shape {
                Shape::Block => {}
                Shape::If => self.open_if(label, op.origin),
                _ => {
                    self.add_target(Entry::Region(self.regions.len()));
                    self.body.ops.push(op);
                    self.enter(label);
                }
            },
            Kind::Open(label) => {
                self.states[label.index()].start = Some(self.body.ops.len());
                self.body.ops.push(op);
            }
            Kind::Else(label) if let Some(first_arm) = self.states[label.index()].first_arm => {
                self.body.leave_to(label);
                if self.body[first_arm].shape == Shape::Block {
                    self.start_at_head(first_arm);
                }
                self.body.ops.push(self.body.end(first_arm).at(op.origin));
            }
            Kind::End(label)
                if label != Label::FUNCTION
                    && encloses_site(label)
                    && self.body[label].shape == Shape::Block =>
            {
                match self.same_destination(label, next) {
                    Some(other) => self.aliases.push((label, other)),
                    None => {
                        self.start_at_head(label);
                        self.body.ops.push(op);
                    }
                }
            }
            Kind::End(label) | Kind::Catch(label, _) | Kind::Delegate(label, _) => {
                self.open.pop_if(|(_, construct)| *construct == label);
                self.body.ops.push(op);
            }
            _ => self.body.ops.push(op),
        }
    }

    fn enter(&mut self, label: Label) {
        self.body.ops.push(Op::marker(Kind::Dispatch(self.regions.len() as u32)));
        self.open.push((self.regions.len(), label));
        self.regions.push(Region::default());
    }

    fn region(&mut self) -> &mut Region {
        let index = self.open.last().map_or(0, |&(index, _)| index);
        &mut self.regions[index]
    }

    fn start_at_head(&mut self, block: Label) {
        self.body[block].is_hoisted = true;
        self.region().blocks.push(block);
    }

    fn add_target(&mut self, entry: Entry) {
        let label = self.resume;
        self.region().targets.push(Target { label, first_site: 0, site_count: 1, entry });
    }

    /// A label for this place. The head of the region or the end of a block often is one already.
    fn resume_label(&mut self) -> Option<Label> {
        let label = match self.body.ops.last().map(|op| op.kind) {
            Some(Kind::Dispatch(_)) => return None,
            Some(Kind::End(label)) if self.is_plain_block(label) => {
                match self.states.get_mut(label.index()).and_then(|state| state.start.take()) {
                    Some(start) => self.body.ops[start] = Op::marker(Kind::Nop),
                    None => return Some(label),
                }
                label
            }
            _ => {
                let label = self.body.plain_label(Shape::Block);
                self.body.ops.push(self.body.end(label));
                label
            }
        };
        self.start_at_head(label);
        Some(label)
    }

    fn is_plain_block(&self, label: Label) -> bool {
        let construct = &self.body[label];
        construct.shape == Shape::Block && construct.params.len == 0 && construct.results.len == 0
    }

    /// Another label that a branch to `label` may go to, given the instruction after its end.
    fn same_destination(&self, label: Label, next: Option<Kind>) -> Option<Label> {
        let other = match next? {
            Kind::Br(other) => other,
            Kind::Return => Label::FUNCTION,
            Kind::End(other) | Kind::Else(other) if self.body[other].shape != Shape::Loop => other,
            _ => return None,
        };
        (self.is_plain_block(label) && self.body.carried(other).len == 0).then_some(other)
    }

    /// Replaces the start of an `if`. From here on its label is that of a block.
    fn open_if(&mut self, label: Label, origin: u32) {
        self.body[label].shape = Shape::Block;
        let has_else = self.states[label.index()].has_else;
        let (first_arm, op) = if self.body[label].has_site[0] {
            self.negate_condition();
            let skip = if has_else { self.body.plain_label(Shape::Block) } else { label };
            (skip, self.body.br_if(skip))
        } else {
            let first_arm = self.body.plain_label(Shape::If);
            (first_arm, self.body.open(first_arm))
        };
        self.states[label.index()].first_arm = Some(first_arm);
        self.body.ops.push(op.at(origin));
    }

    fn negate_condition(&mut self) {
        const I32_EQZ: u8 = 0x45;
        let last = self.body.ops.last().filter(|op| matches!(op.kind, Kind::Copied { .. })).copied();
        let opcode = last.map(|op| self.input.bytes[op.origin as usize]);
        if opcode == Some(I32_EQZ) {
            self.body.ops.pop();
            return;
        }
        let (negation, origin) = match (opcode.and_then(opposite), last) {
            (Some(opposite), Some(comparison)) => {
                self.body.ops.pop();
                (opposite, comparison.origin)
            }
            _ => (Instruction::I32Eqz, 0),
        };
        let negation = self.body.generate(negation, Effect::Pure, 1, &[ValType::I32]);
        self.body.ops.push(negation.at(origin));
    }
}

/// The comparison that is true just when the one with this opcode is false.
fn opposite(opcode: u8) -> Option<Instruction<'static>> {
    use Instruction::*;
    const I32: [Instruction; 10] =
        [I32Ne, I32Eq, I32GeS, I32GeU, I32LeS, I32LeU, I32GtS, I32GtU, I32LtS, I32LtU];
    const I64: [Instruction; 10] =
        [I64Ne, I64Eq, I64GeS, I64GeU, I64LeS, I64LeU, I64GtS, I64GtU, I64LtS, I64LtU];
    // Floats have no opposite of `<`, because of NaN.
    match opcode {
        0x46..=0x4f => Some(I32[usize::from(opcode - 0x46)].clone()),
        0x51..=0x5a => Some(I64[usize::from(opcode - 0x51)].clone()),
        0x5b => Some(F32Ne),
        0x5c => Some(F32Eq),
        0x61 => Some(F64Ne),
        0x62 => Some(F64Eq),
        _ => None,
    }
}

/// Points the branches to removed blocks at their stand-ins, which end later and may be removed too.
fn redirect(body: &mut Body, aliases: &[(Label, Label)]) {
    if aliases.is_empty() {
        return;
    }
    let mut targets: Vec<_> = (0..body.labels.len() as u32).map(Label).collect();
    for &(removed, other) in aliases.iter().rev() {
        targets[removed.index()] = targets[other.index()];
    }
    body.map_branches(|label| targets[label.index()]);
}

fn number(mut regions: Vec<Region>, sites: &[Site]) -> Regions {
    let mut counts = vec![0; regions.len()];
    for (index, region) in regions.iter_mut().enumerate().rev() {
        for target in &mut region.targets {
            if let Entry::Region(inner) = target.entry {
                target.site_count = counts[inner];
            }
            counts[index] += target.site_count;
        }
        // Counting down, a site's number is near the depth of its branch, and the pair compresses better.
        region.targets.reverse();
        // The last target needs no entries in the dispatch table, so it should be the largest.
        region.targets.sort_by_key(|target| target.site_count);
    }
    // Site 0 can pass its callee's result as its number.
    let has_zero =
        |target: &Target| matches!(target.entry, Entry::Site(site) if sites[site as usize].unwinds_with_zero);
    if let Some(position) = regions[0].targets.iter().position(has_zero) {
        regions[0].targets[..=position].rotate_right(1);
    }
    let mut firsts = vec![0; regions.len()];
    let mut site_numbers = vec![0; sites.len()];
    for (index, region) in regions.iter_mut().enumerate() {
        let mut next = firsts[index];
        for target in &mut region.targets {
            target.first_site = next;
            match target.entry {
                Entry::Site(site) => site_numbers[site as usize] = next,
                Entry::Region(inner) => firsts[inner] = next,
            }
            next += target.site_count;
        }
    }
    Regions { all: regions, site_numbers }
}

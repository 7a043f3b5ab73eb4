//! The control-flow graph of a body, with what each basic block does to the locals.

use crate::ir::{Body, Effect, Kind, Label, Shape};

pub(super) type Block = u32;

/// Block 0 is the function's exit.
pub(super) const ENTRY: Block = 1;

#[derive(Default)]
pub(super) struct Flow {
    pub block_count: u32,
    /// From where to where control may go, by an exception too.
    pub edges: Vec<(Block, Block)>,
    /// Every read and write of a local, in the order of the instructions.
    pub accesses: Vec<Access>,
    /// The block that each site ends.
    pub sites: Vec<Block>,
    /// For each region but the function's own, the block that enters it, if it is a loop.
    pub heads: Vec<Option<Block>>,
}

#[derive(Clone, Copy)]
pub(super) struct Access {
    pub block: Block,
    pub local: u32,
    pub is_write: bool,
}

/// The blocks that belong to a construct.
#[derive(Clone, Copy, Default)]
struct Blocks {
    /// Where a branch to it goes.
    target: Block,
    /// For an `if`, where the condition is; for a `try`, where its exceptions gather.
    fork: Option<Block>,
    /// Where exceptions gather outside it.
    outer_handler: Option<Block>,
}

impl Flow {
    pub fn new(body: &Body) -> Flow {
        let flow = Flow { block_count: 2, ..Flow::default() };
        let constructs = vec![Blocks::default(); body.labels.len()];
        let mut builder = Builder { body, flow, constructs, current: ENTRY, handler: None };
        body.ops.iter().for_each(|op| builder.op(op.kind));
        builder.flow
    }
}

struct Builder<'a> {
    body: &'a Body,
    flow: Flow,
    constructs: Vec<Blocks>,
    current: Block,
    handler: Option<Block>,
}

impl Builder<'_> {
    fn op(&mut self, kind: Kind) {
        match kind {
            Kind::LocalGet(local) | Kind::IgnoredGet(local) => self.access(local, false),
            Kind::LocalSet(local) | Kind::LocalTee(local) => self.access(local, true),
            Kind::Site(site) => {
                if let Some(local) = self.body.sites[site as usize].kept_callee {
                    self.access(local, false);
                }
                self.flow.sites.push(self.current);
                self.may_throw();
                self.start_after(self.current);
            }
            Kind::Call(_) if self.handler.is_some() => {
                self.may_throw();
                self.start_after(self.current);
            }
            Kind::Copied { effect: Effect::Throw, .. }
            | Kind::Generated { effect: Effect::Throw, .. }
            | Kind::Rethrow(_) => {
                self.may_throw();
            }
            Kind::Open(label) => self.open(label),
            Kind::Else(label) | Kind::Catch(label, _) => {
                self.branch(label);
                let blocks = &mut self.constructs[label.index()];
                self.handler = blocks.outer_handler;
                let fork = if let Kind::Else(_) = kind { blocks.fork.take() } else { blocks.fork };
                fork.into_iter().for_each(|fork| self.start_after(fork));
            }
            Kind::End(label) | Kind::Delegate(label, _) => self.end(label),
            Kind::Br(label) => self.branch(label),
            Kind::BrIf(label) | Kind::BrOn { label, .. } => {
                self.branch(label);
                self.start_after(self.current);
            }
            Kind::BrTable(index) => {
                self.body.br_tables[index as usize].iter().for_each(|&label| self.branch(label))
            }
            _ => {}
        }
        if kind.is_terminator() {
            self.current = self.block();
        }
    }

    fn open(&mut self, label: Label) {
        let mut blocks = Blocks { target: self.block(), fork: None, outer_handler: self.handler };
        if self.body[label].is_region() {
            self.flow.heads.push((self.body[label].shape == Shape::Loop).then_some(self.current));
        }
        match &self.body[label].shape {
            Shape::Block => {}
            Shape::Loop => self.continue_in(blocks.target),
            Shape::If => {
                blocks.fork = Some(self.current);
                self.start_after(self.current);
            }
            shape @ (Shape::Try | Shape::TryTable(_)) => {
                let gather = self.block();
                self.flow.edges.extend(self.handler.map(|outer| (gather, outer)));
                if let Shape::TryTable(catches) = shape {
                    let targets = catches.iter().map(|catch| self.constructs[catch.label.index()].target);
                    self.flow.edges.extend(targets.map(|target| (gather, target)));
                }
                (blocks.fork, self.handler) = (Some(gather), Some(gather));
            }
        }
        self.constructs[label.index()] = blocks;
    }

    fn end(&mut self, label: Label) {
        let blocks = self.constructs[label.index()];
        self.handler = blocks.outer_handler;
        match self.body[label].shape {
            Shape::Loop => return,
            Shape::If => self.flow.edges.extend(blocks.fork.map(|condition| (condition, blocks.target))),
            _ => {}
        }
        self.continue_in(blocks.target);
    }

    fn block(&mut self) -> Block {
        self.flow.block_count += 1;
        self.flow.block_count - 1
    }

    fn start_after(&mut self, predecessor: Block) {
        self.current = self.block();
        self.flow.edges.push((predecessor, self.current));
    }

    fn continue_in(&mut self, next: Block) {
        self.flow.edges.push((self.current, next));
        self.current = next;
    }

    fn branch(&mut self, label: Label) {
        self.flow.edges.push((self.current, self.constructs[label.index()].target));
    }

    fn may_throw(&mut self) {
        self.flow.edges.extend(self.handler.map(|handler| (self.current, handler)));
    }

    fn access(&mut self, local: u32, is_write: bool) {
        self.flow.accesses.push(Access { block: self.current, local, is_write });
    }
}

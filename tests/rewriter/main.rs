//! The rewriter's tests. They are one program, so that wasmtime is linked once.

mod bad_input;
mod cases;
mod cli;
mod contract;
mod generated;
mod lists;
mod references;
mod scale;
mod sections;
mod selection;
mod shapes;
mod smith;
mod spec;
mod support;
mod tail_calls;

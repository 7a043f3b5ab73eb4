//! The crate's tests. They are one program, so that wasmtime is linked once.

mod bad_input;
mod cases;
mod cli;
mod contract;
mod coroutines;
mod debug_info;
mod emscripten;
mod explain;
mod generated;
mod host;
mod jobs;
mod lists;
mod references;
mod scale;
mod sections;
mod selection;
mod setjmp;
mod shapes;
mod smith;
mod snapshots;
mod spec;
mod stand_in;
mod support;
mod tail_calls;

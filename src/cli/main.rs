//! The `wasm-asyncify` command: arguments, files and printing.

mod files;
mod rewrite;

use std::io::Write;
use std::process::ExitCode;

use clap::Parser;

// walrus makes many small allocations on all threads, at which the system allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Rewrites a WebAssembly module so that it can suspend its call stack and resume it.
#[derive(Parser)]
#[command(version, arg_required_else_help = true)]
#[command(
    after_help = "A LIST is patterns separated by commas, or @FILE with one a line. * matches any text."
)]
struct Cli {
    #[command(flatten)]
    rewrite: rewrite::Rewrite,
}

fn main() -> ExitCode {
    match Cli::parse().rewrite.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            _ = writeln!(std::io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

//! The `wasm-asyncify` command: arguments, files and printing.

#[cfg(feature = "host")]
mod job;
mod system;
mod wasm_opt;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use system::Native;
use wasm_asyncify::command::{Command, Explain, System};

// walrus makes many small allocations on all threads, at which the system allocator is slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(clap::Subcommand)]
enum Subcommand {
    Explain(Explain),
    /// Take wasm-opt's command line: do --asyncify, and leave other passes to the real one
    #[command(disable_help_flag = true)]
    WasmOpt {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    StandIn(wasm_opt::StandIn),
    #[cfg(feature = "host")]
    #[command(flatten)]
    Job(job::Job),
    #[cfg(not(feature = "host"))]
    #[command(hide = true, aliases = ["resume", "inspect"], disable_help_flag = true)]
    Run {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
}

fn main() -> ExitCode {
    let system = Native::default();
    run(&system).unwrap_or_else(|error| {
        system.tell(&format!("error: {error:#}"));
        ExitCode::FAILURE
    })
}

fn run(system: &Native) -> Result<ExitCode> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments
        .first()
        .is_some_and(|program| Path::new(program).file_stem() == Some(wasm_opt::NAME.as_ref()))
    {
        arguments.insert(1, wasm_opt::NAME.into());
    }
    let Command { subcommand, rewrite } = Command::parse_from(arguments);
    match subcommand {
        None => rewrite.run(system)?,
        Some(Subcommand::Explain(explain)) => explain.run(system)?,
        Some(Subcommand::WasmOpt { arguments }) => return wasm_opt::run(system, &arguments),
        Some(Subcommand::StandIn(stand_in)) => stand_in.run()?,
        #[cfg(feature = "host")]
        Some(Subcommand::Job(job)) => return job.run(system).map_err(|error| anyhow::anyhow!("{error:#}")),
        #[cfg(not(feature = "host"))]
        Some(Subcommand::Run { .. }) => {
            anyhow::bail!("this command needs wasmtime: install with --features host")
        }
    }
    Ok(ExitCode::SUCCESS)
}

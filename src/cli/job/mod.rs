//! The commands that run a WASI program with checkpoints.

mod descriptors;
mod drive;
mod input;
mod wasi;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use descriptors::Descriptor;
use drive::{Schedule, drive};
use wasi::{Process, Wasi};
use wasm_asyncify::backtrace::Backtraces;
use wasm_asyncify::command::{self, System};
use wasm_asyncify::host::{Guest, Program, Snapshot};
use wasmtime::error::Context;
use wasmtime::{Config, Engine, Result, Store, ensure};

#[derive(clap::Subcommand)]
pub enum Job {
    /// Run a WASI program that was rewritten with --preempt, with checkpoints
    Run {
        /// The rewritten module
        module: PathBuf,
        /// Where to keep the latest checkpoint. SIGINT and SIGTERM then take one, and exit
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        #[command(flatten)]
        schedule: Schedule,
        #[command(flatten)]
        grants: Grants,
        /// Set a variable, or pass on one of ours
        #[arg(long = "env", value_name = "NAME[=VALUE]")]
        environment: Vec<String>,
        /// The program's arguments
        #[arg(last = true)]
        arguments: Vec<String>,
    },
    /// Go on from a checkpoint
    Resume {
        /// The checkpoint
        snapshot: PathBuf,
        /// The module that it was taken of
        module: PathBuf,
        /// Where to keep later checkpoints [default: in place of this one]
        #[arg(long, value_name = "FILE")]
        checkpoint: Option<PathBuf>,
        #[command(flatten)]
        schedule: Schedule,
        #[command(flatten)]
        grants: Grants,
    },
    /// Print a snapshot's sizes and its suspended calls
    Inspect {
        /// The snapshot
        snapshot: PathBuf,
        /// The module that it was taken of
        module: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Grants {
    /// Let the program use a directory, perhaps under another name
    #[arg(long = "dir", value_name = "PATH[::NAME]")]
    directories: Vec<String>,
}

impl Grants {
    fn pairs(&self) -> Vec<(PathBuf, String)> {
        let pairs = self.directories.iter().map(|grant| grant.split_once("::").unwrap_or((grant, grant)));
        pairs.map(|(path, name)| (path.into(), name.into())).collect()
    }
}

fn read(system: &dyn System, path: &Path) -> Result<Vec<u8>> {
    command::read(system, path).map_err(|error| wasmtime::Error::from_boxed(error.into()))
}

fn load(path: &Path, wasm: &[u8]) -> Result<Snapshot> {
    Snapshot::load(path, wasm).with_context(|| format!("cannot read {}", path.display()))
}

fn compile(wasm: &[u8]) -> Result<(Engine, Program)> {
    let engine = Engine::new(
        Config::new()
            .wasm_gc(true)
            .wasm_function_references(true)
            .wasm_exceptions(true)
            .wasm_wide_arithmetic(true),
    )?;
    Program::new(&engine, wasm).map(|program| (engine, program))
}

impl Job {
    pub fn run(self, system: &dyn System) -> Result<ExitCode> {
        match self {
            Job::Run { module, checkpoint, schedule, grants, environment, arguments } => {
                let has_schedule = schedule.every.is_some() || schedule.stop_after.is_some();
                ensure!(checkpoint.is_some() || !has_schedule, "--every and --stop-after need --checkpoint");
                let variables =
                    environment.into_iter().filter_map(|variable| match variable.split_once('=') {
                        Some((name, value)) => Some((name.into(), value.into())),
                        None => std::env::var(&variable).ok().map(|value| (variable, value)),
                    });
                let name = module.file_name().unwrap_or_default().to_string_lossy().into_owned();
                let directories = grants.pairs().into_iter().map(|(_, name)| name).collect();
                let wasi = Wasi::new(
                    Process::new([vec![name], arguments].concat(), variables.collect(), directories),
                    &grants.pairs(),
                )?;

                let (engine, program) = compile(&read(system, &module)?)?;
                let guest =
                    Guest::new(Store::new(&engine, wasi), &program, &wasi::imports(&engine, &program)?)?;
                drive(system, guest, None, checkpoint, schedule)
            }
            Job::Resume { snapshot: path, module, checkpoint, schedule, grants } => {
                let wasm = read(system, &module)?;
                let snapshot = load(&path, &wasm)?;
                let process = serde_json::from_value(snapshot.host_state().clone())
                    .context("the snapshot was not taken by `run`")?;
                let wasi = Wasi::new(process, &grants.pairs())?;

                let (engine, program) = compile(&wasm)?;
                let guest = Guest::restore(
                    Store::new(&engine, wasi),
                    &program,
                    &wasi::imports(&engine, &program)?,
                    &snapshot,
                )?;
                let task = guest.tasks().next().context("the snapshot has no suspended call")?;
                drop((snapshot, wasm));
                drive(system, guest, Some(task), checkpoint.or(Some(path)), schedule)
            }
            Job::Inspect { snapshot, module } => {
                system.write(Path::new("-"), inspect(&snapshot, &read(system, &module)?)?.as_bytes())?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn inspect(path: &Path, wasm: &[u8]) -> Result<String> {
    let snapshot = load(path, wasm)?;
    let mut lines = vec![format!("file: {} bytes", std::fs::metadata(path)?.len())];
    for (index, (size, used)) in snapshot.memory_sizes().into_iter().enumerate() {
        lines.push(format!(
            "memory {index}: {size} bytes, of which {used} are in pages that are not all zero"
        ));
    }
    if let Ok(Process { arguments, environment, descriptors, .. }) =
        serde_json::from_value(snapshot.host_state().clone())
    {
        lines.push(format!("arguments: {arguments:?}"));
        lines.push(format!("variables: {:?}", environment.iter().map(|(name, _)| name).collect::<Vec<_>>()));
        lines.push(format!("directories: {:?}", descriptors.directories));
        for (fd, descriptor) in &descriptors.open {
            if let Descriptor::Opened(file) = descriptor {
                lines.push(format!(
                    "descriptor {fd}: {:?} at offset {}",
                    descriptors.name(file),
                    file.offset
                ));
            }
        }
    }
    let mut backtraces = Backtraces::new(wasm)?;
    for task in snapshot.tasks() {
        let place = task.import.map_or("a pause point".into(), |import| format!("{import:?}"));
        lines.push(format!(
            "call of {:?}, suspended at {place} in {} bytes of frames:",
            task.export,
            task.frames.len()
        ));
        lines.extend(backtraces.decode(task.frames)?.iter().map(|frame| format!("  {frame}")));
    }
    Ok(lines.join("\n") + "\n")
}

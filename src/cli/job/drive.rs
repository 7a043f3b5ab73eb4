//! Runs a job to its end, or until it is told to stop, and takes its checkpoints.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use signal_hook::consts::{SIGINT, SIGTERM};
use wasm_asyncify::command::System;
use wasm_asyncify::host::{Guest, HostError, Resume, Step, Task, Waiting};
use wasmtime::Result;
use wasmtime::error::Context;

use super::wasi::Wasi;

/// The guest is paused about this often, to look at the clock and for signals.
const PERIOD: Duration = Duration::from_millis(10);
const LEAST_POINTS: u64 = 1000;
/// An exception or an object on the stack is usually gone soon. So many later places are tried.
const ATTEMPTS: u64 = 1000;

#[derive(clap::Args)]
pub struct Schedule {
    /// Take a checkpoint this often, such as 30s or 5m
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    pub every: Option<Duration>,
    /// Take a checkpoint and exit after this many pause points
    #[arg(long, value_name = "POINTS", value_parser = clap::value_parser!(u64).range(1..))]
    pub stop_after: Option<u64>,
}

/// `task` is the call of `_start`, if that has been made.
pub fn drive(
    system: &dyn System,
    mut guest: Guest<Wasi>,
    task: Option<Task>,
    path: Option<PathBuf>,
    schedule: Schedule,
) -> Result<ExitCode> {
    let result = match path {
        Some(path) => with_checkpoints(system, &mut guest, task, &path, schedule),
        None => guest.start("_start", &[]).map(|_| ExitCode::SUCCESS),
    };
    result.or_else(|error| match error.downcast_ref() {
        Some(&wasmtime_wasi::I32Exit(code)) => Ok(ExitCode::from(code as u8)),
        None => Err(error),
    })
}

fn with_checkpoints(
    system: &dyn System,
    guest: &mut Guest<Wasi>,
    mut task: Option<Task>,
    path: &Path,
    schedule: Schedule,
) -> Result<ExitCode> {
    // If the directory cannot be used, the first checkpoint says so.
    _ = wasm_asyncify::files::remove_drafts(path);
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, guest.store().data().signal.clone(), signal as usize)?;
    }
    let next_due = || schedule.every.and_then(|every| Instant::now().checked_add(every));
    guest.store().data_mut().due = next_due();
    let (mut left, mut points, mut attempts) = (schedule.stop_after.unwrap_or(u64::MAX), LEAST_POINTS, 0);
    loop {
        let (budget, start) = (if attempts > 0 { attempts } else { points.min(left) }, Instant::now());
        guest.set_countdown(budget)?;
        let step = task
            .map(|task| guest.resume(task, Resume::Again))
            .unwrap_or_else(|| guest.start("_start", &[]))?;
        let Step::Suspended(suspended) = step else { return Ok(ExitCode::SUCCESS) };
        task = Some(suspended);
        left = left.saturating_sub(budget - guest.set_countdown(0)?);
        points =
            if start.elapsed() < PERIOD { points.saturating_mul(2) } else { (points / 2).max(LEAST_POINTS) };

        let signal = guest.store().data().signal();
        let stops = signal.is_some() || left == 0;
        if !stops && !guest.store().data().is_due() {
            continue;
        }
        match checkpoint(guest, path) {
            Err(error)
                if matches!(error.downcast_ref(), Some(HostError::CannotSave(_))) && attempts < ATTEMPTS =>
            {
                attempts +=
                    if matches!(guest.waiting(suspended)?, Waiting::Turn) { 1 } else { ATTEMPTS / 10 };
                continue;
            }
            result if stops => {
                result?;
                system.tell(&format!("stopped; the checkpoint is {}", path.display()));
                return Ok(signal.map_or(ExitCode::SUCCESS, |signal| ExitCode::from(128 + signal as u8)));
            }
            // The job is worth more than one checkpoint.
            Err(error) => system.tell(&format!("error: {error:#}; the job goes on")),
            Ok(()) => {}
        }
        attempts = 0;
        guest.store().data_mut().due = next_due();
    }
}

fn checkpoint(guest: &mut Guest<Wasi>, path: &Path) -> Result<()> {
    let mut snapshot = guest.snapshot()?;
    snapshot.set_host_state(serde_json::to_value(
        guest.store().data_mut().capture().context("cannot take a snapshot")?,
    )?);
    snapshot.save(path).with_context(|| format!("cannot write {}", path.display()))
}

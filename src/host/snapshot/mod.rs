//! A guest and its suspended calls, as data.

mod capture;
mod format;
mod manifest;
mod restore;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use manifest::Manifest;
use wasmtime::Result;

use super::HostError;
use super::switch::PAUSE_NAME;
use super::window::PAGE;

/// A guest and its suspended calls. docs/snapshots.md describes the format.
#[derive(Clone)]
pub struct Snapshot {
    module_hash: [u8; 32],
    manifest: Manifest,
    /// Those of all tasks, one after another.
    frames: Vec<u8>,
    /// The contents of each of the manifest's runs of pages.
    runs: Vec<Vec<u8>>,
}

/// A suspended call in a snapshot.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct SavedTask<'a> {
    /// The export that was called.
    pub export: &'a str,
    /// The import that it waits for, as `module.name`, if it waits for one.
    pub import: Option<&'a str>,
    /// Its frames, for [`Backtraces`](crate::backtrace::Backtraces).
    pub frames: &'a [u8],
}

fn invalid(cause: impl ToString) -> wasmtime::Error {
    HostError::InvalidSnapshot(cause.to_string()).into()
}

impl Snapshot {
    /// The snapshot as a file's contents.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        format::encode(self)
    }

    /// Reads a snapshot of `module`, which is given as the bytes that its guest was made from.
    pub fn from_bytes(bytes: &[u8], module: &[u8]) -> Result<Snapshot> {
        format::decode(bytes, format::check_header(bytes, bytes.len() as u64, module)?)
    }

    /// Writes a file. If the process or the machine stops meanwhile, an older one is left whole.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(crate::files::replace(path.as_ref(), &self.to_bytes()?, true)?)
    }

    /// Reads a file, as [`from_bytes`](Self::from_bytes) does.
    pub fn load(path: impl AsRef<Path>, module: &[u8]) -> Result<Snapshot> {
        let (mut file, mut bytes) = (File::open(path)?, Vec::new());
        file.by_ref().take(format::HEADER_BYTES as u64).read_to_end(&mut bytes)?;
        let hash = format::check_header(&bytes, file.metadata()?.len(), module)?;
        file.read_to_end(&mut bytes)?;
        format::decode(&bytes, hash)
    }

    /// Whatever the host keeps with the guest, such as its open files. It starts as null.
    pub fn host_state(&self) -> &serde_json::Value {
        &self.manifest.host
    }

    /// Replaces the [`host_state`](Self::host_state).
    pub fn set_host_state(&mut self, state: serde_json::Value) {
        self.manifest.host = state;
    }

    /// The suspended calls, oldest first.
    pub fn tasks(&self) -> impl Iterator<Item = SavedTask<'_>> {
        let mut rest = &self.frames[..];
        self.manifest.tasks.iter().map(move |task| SavedTask {
            export: &task.export,
            import: task.import.as_deref().filter(|&name| name != PAUSE_NAME),
            frames: rest.split_off(..task.frame_bytes).unwrap_or_default(),
        })
    }

    /// For each memory, its size in bytes and how much of that is in pages that are not all zero.
    pub fn memory_sizes(&self) -> Vec<(u64, u64)> {
        let mut sizes: Vec<_> =
            self.manifest.memories.iter().map(|&pages| (pages.saturating_mul(PAGE as u64), 0)).collect();
        self.manifest
            .runs
            .iter()
            .zip(&self.runs)
            .for_each(|(&(memory, _), run)| sizes[memory].1 += run.len() as u64);
        sizes
    }
}

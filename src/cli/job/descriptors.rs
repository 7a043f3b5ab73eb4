//! Keeps track of a guest's file descriptors, so that another process can open them again.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use wasmtime::error::Context;
use wasmtime::{Result, bail, ensure, format_err};
use wasmtime_wasi::p1::WasiP1Ctx;
use wasmtime_wasi::p1::types::{self, Fd, Fdflags, Filetype, Lookupflags, Oflags, Rights, Whence};
use wasmtime_wasi::p1::wasi_snapshot_preview1::WasiSnapshotPreview1;
use wasmtime_wasi::runtime::in_tokio;
use wiggle::{GuestMemory, GuestPtr};

const STANDARD_STREAMS: u32 = 3;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Descriptors {
    /// The guest's names of the granted directories, which follow the standard streams.
    pub directories: Vec<String>,
    pub open: BTreeMap<u32, Descriptor>,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Descriptor {
    /// A standard stream or a granted directory, with the number that it started with.
    Initial(u32),
    Opened(Opened),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Opened {
    /// An index into `directories`, and the path from there.
    pub directory: u32,
    pub path: String,
    rights: u64,
    flags: u16,
    /// Of a regular file, when the snapshot was taken.
    pub offset: u64,
    size: u64,
}

fn fault(error: types::Error) -> wasmtime::Error {
    error.downcast().map_or_else(|trap| trap, |errno| format_err!("{errno}"))
}

/// Calls `action` with a memory that holds nothing but `path`.
fn with_path<R>(path: &str, action: impl FnOnce(&mut GuestMemory, GuestPtr<str>) -> R) -> R {
    action(&mut GuestMemory::Unshared(&mut path.as_bytes().to_vec()), GuestPtr::new((0, path.len() as u32)))
}

impl Descriptors {
    pub fn new(directories: Vec<String>) -> Descriptors {
        let open = (0..STANDARD_STREAMS + directories.len() as u32)
            .map(|fd| (fd, Descriptor::Initial(fd)))
            .collect();
        Descriptors { directories, open }
    }

    pub fn note_open(&mut self, parent: u32, path: &str, rights: u64, flags: u16, fd: u32) {
        let (directory, path) = match self.open.get(&parent) {
            Some(Descriptor::Initial(number)) => (number.saturating_sub(STANDARD_STREAMS), path.into()),
            Some(Descriptor::Opened(parent)) => (parent.directory, format!("{}/{path}", parent.path)),
            None => return,
        };
        self.open
            .insert(fd, Descriptor::Opened(Opened { directory, path, rights, flags, ..Opened::default() }));
    }

    pub fn name(&self, file: &Opened) -> String {
        format!(
            "{}/{}",
            self.directories.get(file.directory as usize).map_or("", |name| name.trim_end_matches('/')),
            file.path
        )
    }

    /// The descriptors as they are now, with what has been written to them on the disk.
    pub fn capture(&self, wasi: &mut WasiP1Ctx) -> Result<Descriptors> {
        let mut captured = self.clone();
        for (&fd, descriptor) in &mut captured.open {
            match descriptor {
                Descriptor::Initial(number) => {
                    ensure!(*number == fd, "descriptor {number} has been renumbered")
                }
                Descriptor::Opened(file) => {
                    let name = self.name(file);
                    self.examine(wasi, fd.into(), file)
                        .with_context(|| format!("the open file {name:?} could not be opened again"))?;
                }
            }
        }
        Ok(captured)
    }

    fn examine(&self, wasi: &mut WasiP1Ctx, fd: Fd, file: &mut Opened) -> Result<()> {
        let directory = STANDARD_STREAMS + file.directory;
        ensure!(
            matches!(self.open.get(&directory), Some(Descriptor::Initial(_))),
            "its directory has been closed"
        );
        wasi.set_hostcall_fuel(usize::MAX);
        with_path(&file.path.clone(), |memory, path| {
            let held = in_tokio(wasi.fd_filestat_get(memory, fd)).map_err(fault)?;
            let named =
                in_tokio(wasi.path_filestat_get(memory, directory.into(), Lookupflags::SYMLINK_FOLLOW, path));
            ensure!(
                named.is_ok_and(|named| (named.dev, named.ino) == (held.dev, held.ino)),
                "it has been deleted or renamed"
            );
            match held.filetype {
                Filetype::Directory => return Ok(()),
                Filetype::RegularFile => {
                    (file.offset, file.size) = (wasi.fd_tell(memory, fd).map_err(fault)?, held.size)
                }
                _ => bail!("it is not a regular file"),
            }
            file.flags = in_tokio(wasi.fd_fdstat_get(memory, fd)).map_err(fault)?.fs_flags.bits();
            if file.rights & Rights::FD_WRITE.bits() != 0 {
                in_tokio(wasi.fd_datasync(memory, fd)).map_err(fault)?;
            }
            Ok(())
        })
    }

    /// Opens everything again under its old number. `wasi` has just the streams and the directories.
    pub fn restore(&self, wasi: &mut WasiP1Ctx) -> Result<()> {
        let initial = STANDARD_STREAMS + self.directories.len() as u32;
        let nothing = &mut GuestMemory::Unshared(&mut []);
        let mut unwanted: Vec<_> = (0..initial).filter(|fd| !self.open.contains_key(fd)).collect();
        let mut replacements = Vec::new();
        // Those that took an initial one's place come last, as they leave a gap when they move.
        for (&fd, descriptor) in self.open.range(initial..).chain(self.open.range(..initial)) {
            let Descriptor::Opened(file) = descriptor else { continue };
            let mut open =
                || reopen(wasi, file).with_context(|| format!("cannot open {:?} again", self.name(file)));
            // Numbers are given out in order, so a gap is filled for the moment.
            let mut opened = open()?;
            while opened < fd {
                unwanted.push(std::mem::replace(&mut opened, open()?));
            }
            replacements.extend((opened != fd).then_some((opened, fd)));
        }
        for (from, to) in replacements {
            in_tokio(wasi.fd_renumber(nothing, from.into(), to.into())).map_err(fault)?;
        }
        unwanted.into_iter().try_for_each(|fd| in_tokio(wasi.fd_close(nothing, fd.into())).map_err(fault))
    }
}

fn reopen(wasi: &mut WasiP1Ctx, file: &Opened) -> Result<u32> {
    wasi.set_hostcall_fuel(usize::MAX);
    with_path(&file.path, |memory, path| {
        let (directory, follow) =
            (STANDARD_STREAMS.saturating_add(file.directory).into(), Lookupflags::SYMLINK_FOLLOW);
        let (rights, flags) =
            (Rights::from_bits_truncate(file.rights), Fdflags::from_bits_truncate(file.flags));
        let fd =
            in_tokio(wasi.path_open(memory, directory, follow, path, Oflags::empty(), rights, rights, flags))
                .map_err(fault)?;
        let status = in_tokio(wasi.fd_filestat_get(memory, fd)).map_err(fault)?;
        if status.filetype == Filetype::RegularFile {
            ensure!(status.size >= file.size, "it had {} bytes, and has only {}", file.size, status.size);
            in_tokio(wasi.fd_seek(memory, fd, file.offset as i64, Whence::Set)).map_err(fault)?;
        }
        Ok(fd.into())
    })
}

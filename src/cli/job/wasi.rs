//! WASI preview 1, from wasmtime-wasi, with the calls that a checkpoint has to know of or break into.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasm_asyncify::host::{Imports, Program, Value};
use wasmtime::error::Context;
use wasmtime::{Caller, Engine, Extern, Linker, Result};
use wasmtime_wasi::p1::types::{Errno, Iovec, Subclockflags, Subscription, SubscriptionU};
use wasmtime_wasi::p1::wasi_snapshot_preview1::{self as raw, WasiSnapshotPreview1};
use wasmtime_wasi::p1::{self, WasiP1Ctx};
use wasmtime_wasi::runtime::in_tokio;
use wasmtime_wasi::{FsPerms, HostMonotonicClock, WasiCtxBuilder};
use wiggle::{GuestMemory, GuestPtr};

use super::descriptors::{Descriptor, Descriptors};
use super::input::{Consumed, Input};

const MODULE: &str = "wasi_snapshot_preview1";
/// How long a guest that waits may take to notice a signal.
const PATIENCE: Duration = Duration::from_millis(20);
const SUCCESS: i32 = 0;

/// What a snapshot holds of the process round the guest.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Process {
    pub arguments: Vec<String>,
    pub environment: Vec<(String, String)>,
    pub descriptors: Descriptors,
    input: Option<Consumed>,
    /// What the monotonic clock reads, so that it never goes back.
    clock: Duration,
}

pub struct Wasi {
    context: WasiP1Ctx,
    process: Process,
    input: Input,
    clock: Clock,
    /// The number of a signal that has come, or 0.
    pub signal: Arc<AtomicUsize>,
    /// When the next checkpoint is due.
    pub due: Option<Instant>,
}

#[derive(Clone, Copy)]
struct Clock(Instant, Duration);

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        self.1.saturating_add(self.0.elapsed()).as_nanos() as u64
    }
}

impl Wasi {
    /// `granted` has a path for each directory that the guest may use, with the guest's name for it.
    pub fn new(process: Process, granted: &[(PathBuf, String)]) -> Result<Wasi> {
        let clock = Clock(Instant::now(), process.clock);
        let mut builder = WasiCtxBuilder::new();
        builder.inherit_stdout().inherit_stderr().allow_blocking_current_thread(true);
        builder.args(&process.arguments).envs(&process.environment).monotonic_clock(clock);
        for name in &process.descriptors.directories {
            let found = granted.iter().find(|(_, granted)| granted == name);
            let (path, _) = found.with_context(|| {
                format!("the guest had the directory {name:?}: grant it again with --dir")
            })?;
            builder
                .preopened_dir(path, name, FsPerms::ReadWrite)
                .with_context(|| format!("cannot open {}", path.display()))?;
        }
        let mut context = builder.build_p1();
        process.descriptors.restore(&mut context)?;
        Ok(Wasi {
            context,
            input: Input::new(process.input)?,
            process,
            clock,
            signal: Arc::default(),
            due: None,
        })
    }

    pub fn capture(&mut self) -> Result<Process> {
        let descriptors = self.process.descriptors.capture(&mut self.context)?;
        let clock = Duration::from_nanos(self.clock.now());
        Ok(Process { descriptors, input: Some(self.input.consumed), clock, ..self.process.clone() })
    }

    pub fn signal(&self) -> Option<usize> {
        Some(self.signal.load(Ordering::Relaxed)).filter(|&signal| signal != 0)
    }

    pub fn is_due(&self) -> bool {
        self.due.is_some_and(|due| Instant::now() >= due)
    }
}

impl Process {
    pub fn new(
        arguments: Vec<String>,
        environment: Vec<(String, String)>,
        directories: Vec<String>,
    ) -> Process {
        Process { arguments, environment, descriptors: Descriptors::new(directories), ..Process::default() }
    }
}

fn parts<'a>(caller: &'a mut Caller<Wasi>) -> Result<(GuestMemory<'a>, &'a mut Wasi)> {
    let memory = caller
        .get_export("memory")
        .and_then(Extern::into_memory)
        .context("the module exports no unshared memory")?;
    let (bytes, wasi) = memory.data_and_store_mut(caller);
    wasi.context.set_hostcall_fuel(usize::MAX);
    Ok((GuestMemory::Unshared(bytes), wasi))
}

pub fn imports(engine: &Engine, program: &Program) -> Result<Imports<Wasi>> {
    let mut linker = Linker::new(engine);
    p1::add_to_linker_sync(&mut linker, |wasi: &mut Wasi| &mut wasi.context)?;
    linker.allow_shadowing(true);
    linker.func_wrap(MODULE, "path_open", path_open)?;
    linker.func_wrap(MODULE, "fd_close", |mut caller: Caller<Wasi>, fd: i32| {
        let (mut memory, wasi) = parts(&mut caller)?;
        wasi.process.descriptors.open.remove(&(fd as u32));
        in_tokio(raw::fd_close(&mut wasi.context, &mut memory, fd))
    })?;
    linker.func_wrap(MODULE, "fd_renumber", |mut caller: Caller<Wasi>, from: i32, to: i32| {
        let (mut memory, wasi) = parts(&mut caller)?;
        let errno = in_tokio(raw::fd_renumber(&mut wasi.context, &mut memory, from, to))?;
        let open = &mut wasi.process.descriptors.open;
        if let Some(moved) = (errno == SUCCESS).then(|| open.remove(&(from as u32))).flatten() {
            open.insert(to as u32, moved);
        }
        Ok(errno)
    })?;

    // These two can wait for long, and suspend instead if the rewrite allows it.
    type Wait = fn(&mut Caller<Wasi>, [i32; 4], bool) -> Result<Option<i32>>;
    let waits: [(_, Wait); 2] = [("fd_read", fd_read), ("poll_oneoff", poll_oneoff)];
    for (name, function) in waits {
        linker.func_wrap(MODULE, name, move |mut caller: Caller<Wasi>, a: i32, b: i32, c: i32, d: i32| {
            Ok(function(&mut caller, [a, b, c, d], false)?.unwrap_or(Errno::Intr as i32))
        })?;
    }
    let mut imports = Imports::new(linker);
    for (name, function) in
        waits.into_iter().filter(|(name, _)| program.may_suspend(&format!("{MODULE}.{name}")))
    {
        imports.polled(MODULE, name, move |caller, arguments| {
            let arguments = [0, 1, 2, 3].map(|index| arguments.get(index).and_then(Value::i32).unwrap_or(0));
            Ok(function(caller, arguments, true)?
                .map_or(Poll::Pending, |errno| Poll::Ready(vec![errno.into()])))
        });
    }
    Ok(imports)
}

#[expect(clippy::too_many_arguments, reason = "it is WASI's signature")]
fn path_open(
    mut caller: Caller<Wasi>,
    parent: i32,
    lookup: i32,
    path: i32,
    length: i32,
    how: i32,
    rights: i64,
    inherited: i64,
    flags: i32,
    result: i32,
) -> Result<i32> {
    let (mut memory, wasi) = parts(&mut caller)?;
    let name = memory.as_cow_str(GuestPtr::new((path as u32, length as u32))).map(String::from);
    let errno = in_tokio(raw::path_open(
        &mut wasi.context,
        &mut memory,
        parent,
        lookup,
        path,
        length,
        how,
        rights,
        inherited,
        flags,
        result,
    ))?;
    if errno == SUCCESS {
        wasi.process.descriptors.note_open(
            parent as u32,
            &name?,
            rights as u64,
            flags as u16,
            memory.read(GuestPtr::new(result as u32))?,
        );
    }
    Ok(errno)
}

/// Returns `None` to suspend.
fn fd_read(
    caller: &mut Caller<Wasi>,
    [fd, vectors, count, result]: [i32; 4],
    may_suspend: bool,
) -> Result<Option<i32>> {
    let (mut memory, wasi) = parts(caller)?;
    if !matches!(wasi.process.descriptors.open.get(&(fd as u32)), Some(Descriptor::Initial(0))) {
        return in_tokio(raw::fd_read(&mut wasi.context, &mut memory, fd, vectors, count, result)).map(Some);
    }
    let vectors = GuestPtr::<[Iovec]>::new((vectors as u32, count as u32));
    let first = vectors
        .iter()
        .map(|vector| memory.read(vector?))
        .find(|vector| !matches!(vector, Ok(Iovec { buf_len: 0, .. })));
    let Iovec { buf, buf_len } = first.transpose()?.unwrap_or(Iovec { buf: GuestPtr::new(0), buf_len: 0 });
    let bytes = loop {
        match wasi.input.read(buf_len as usize, PATIENCE) {
            Some(Ok(bytes)) => break bytes,
            Some(Err(_)) => return Ok(Some(Errno::Io as i32)),
            None if may_suspend && (wasi.signal().is_some() || wasi.is_due()) => return Ok(None),
            None => {}
        }
    };
    memory.copy_from_slice(&bytes, buf.as_array(bytes.len() as u32))?;
    memory.write(GuestPtr::new(result as u32), bytes.len() as u32)?;
    Ok(Some(SUCCESS))
}

/// Returns `None` to suspend. A sleep that is broken into starts again, so only a signal does that.
fn poll_oneoff(
    caller: &mut Caller<Wasi>,
    [wanted, events, count, result]: [i32; 4],
    may_suspend: bool,
) -> Result<Option<i32>> {
    let (mut memory, wasi) = parts(caller)?;
    let place = GuestPtr::<Subscription>::new(wanted as u32);
    let mut sleep = None;
    if let (true, 1, Ok(original @ Subscription { u: SubscriptionU::Clock(_), .. })) =
        (may_suspend, count, memory.read(place))
        && let SubscriptionU::Clock(mut clock) = original.u.clone()
        && !clock.flags.contains(Subclockflags::SUBSCRIPTION_CLOCK_ABSTIME)
    {
        let (start, time) = (Instant::now(), Duration::from_nanos(std::mem::take(&mut clock.timeout)));
        if wasi.is_due() {
            return Ok(None);
        }
        while let Some(left) = time.checked_sub(start.elapsed()) {
            if wasi.signal().is_some() {
                return Ok(None);
            }
            std::thread::sleep(left.min(PATIENCE));
        }
        // The real call has only the event to write.
        memory.write(place, Subscription { u: SubscriptionU::Clock(clock), ..original })?;
        sleep = Some(original);
    }
    let errno = in_tokio(raw::poll_oneoff(&mut wasi.context, &mut memory, wanted, events, count, result))?;
    sleep.filter(|_| wanted != events).map(|original| memory.write(place, original)).transpose()?;
    Ok(Some(errno))
}

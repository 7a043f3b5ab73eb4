//! Frames pass through a small window in the module's memory (docs/abi.md), to and from a vector.
//!
//! No guest code runs during an unwind or a rewind, so the window can be anywhere: its contents are put
//! back afterwards. Only in a shared memory, where other threads do run, must it be a place of our own.

use std::ops::Range;

use wasmtime::error::Context;
use wasmtime::{AsContext, AsContextMut, Extern, Func, Instance, Result, TypedFunc, Val, bail};

use crate::abi::{self, Control};

pub(super) const PAGE: usize = 1 << 16;
const BYTES: usize = 1024;
const POSITION: usize = 16;
const STACK_POINTER: usize = 32;
const RANK: usize = 40;
const REQUEST: usize = 44;
const FRAMES: usize = 48;

/// A memory, shared or not.
#[derive(Clone)]
pub(super) enum AnyMemory {
    Plain(wasmtime::Memory),
    Shared(wasmtime::SharedMemory),
}

impl AnyMemory {
    pub fn new(memory: Option<Extern>) -> Option<AnyMemory> {
        match memory? {
            Extern::Memory(memory) => Some(AnyMemory::Plain(memory)),
            other => other.into_shared_memory().map(AnyMemory::Shared),
        }
    }

    pub fn size(&self, store: impl AsContext) -> usize {
        match self {
            AnyMemory::Plain(memory) => memory.data_size(store),
            AnyMemory::Shared(memory) => memory.data_size(),
        }
    }

    /// Returns the old size in bytes.
    pub fn grow(&self, store: impl AsContextMut, pages: u64) -> Result<u64> {
        let old = match self {
            AnyMemory::Plain(memory) => memory.grow(store, pages),
            AnyMemory::Shared(memory) => memory.grow(pages),
        };
        Ok(old? * PAGE as u64)
    }

    pub fn bytes<'a>(
        &'a self,
        store: &'a mut impl AsContextMut,
        range: Range<usize>,
    ) -> Result<&'a mut [u8]> {
        let bytes = match self {
            AnyMemory::Plain(memory) => memory.data_mut(store.as_context_mut()).get_mut(range),
            // SAFETY: the window is this thread's alone, and a snapshot needs other threads to be stopped.
            AnyMemory::Shared(memory) => memory.data().get(range).map(|cells| unsafe {
                std::slice::from_raw_parts_mut(std::cell::UnsafeCell::raw_get(cells.as_ptr()), cells.len())
            }),
        };
        bytes.context("an address is outside the memory")
    }
}

/// A function that takes an address.
enum TakesPointer {
    Narrow(TypedFunc<u32, ()>),
    Wide(TypedFunc<u64, ()>),
}

impl TakesPointer {
    fn new(store: impl AsContext, function: Func) -> Result<Self> {
        function.typed(&store).map(Self::Narrow).or_else(|_| function.typed(&store).map(Self::Wide))
    }

    fn call(&self, store: impl AsContextMut, address: usize) -> Result<()> {
        match self {
            Self::Narrow(function) => function.call(store, address as u32),
            Self::Wide(function) => function.call(store, address as u64),
        }
    }
}

pub(super) struct Window {
    memory: AnyMemory,
    pointer_bytes: usize,
    /// Where it is, once that has been chosen.
    pub address: Option<usize>,
    backup: [u8; BYTES],
    start_unwind: TakesPointer,
    start_rewind: TakesPointer,
    stop: TypedFunc<(), ()>,
    release: Option<TakesPointer>,
}

/// Takes memory from the guest's allocator or, if allowed, from the engine.
pub(super) fn allocate(
    mut store: impl AsContextMut,
    malloc: Option<Func>,
    grow: Option<&AnyMemory>,
    bytes: u64,
) -> Option<u64> {
    let from_malloc = malloc.and_then(|malloc| {
        let is_wide = malloc.ty(&store).param(0)?.is_i64();
        let mut result = [Val::I32(0)];
        malloc
            .call(
                &mut store,
                &[if is_wide { Val::I64(bytes as i64) } else { Val::I32(bytes as i32) }],
                &mut result,
            )
            .ok()?;
        result[0]
            .i64()
            .map(|address| address as u64)
            .or(result[0].i32().map(|address| (address as u32).into()))
    });
    from_malloc
        .filter(|&address| address != 0)
        .or_else(|| grow?.grow(store, bytes.div_ceil(PAGE as u64)).ok())
}

impl Window {
    pub fn new(
        mut store: impl AsContextMut,
        instance: Instance,
        memory: AnyMemory,
        pointer_bytes: usize,
    ) -> Result<Window> {
        let release = instance.get_func(&mut store, abi::RELEASE);
        let mut control = |control: Control| {
            instance.get_func(&mut store, &control.export()).ok_or(crate::Error::NotRewritten)
        };
        let (unwind, rewind, stop) =
            (control(Control::StartUnwind)?, control(Control::StartRewind)?, control(Control::StopUnwind)?);
        Ok(Window {
            memory,
            pointer_bytes: pointer_bytes.clamp(4, 8),
            address: None,
            backup: [0; BYTES],
            start_unwind: TakesPointer::new(&store, unwind)?,
            start_rewind: TakesPointer::new(&store, rewind)?,
            stop: stop.typed(&store)?,
            release: release.map(|release| TakesPointer::new(&store, release)).transpose()?,
        })
    }

    pub fn memory(&self) -> &AnyMemory {
        &self.memory
    }

    /// Where the window can be. It must be chosen before a suspension, which may be inside `malloc`.
    pub fn choose_address(
        store: impl AsContextMut,
        memory: &AnyMemory,
        malloc: Option<Func>,
    ) -> Result<usize> {
        if let AnyMemory::Plain(_) = memory {
            return if memory.size(&store) == 0 { memory.grow(store, 1).map(|_| 0) } else { Ok(0) };
        }
        match allocate(store, malloc, Some(memory), BYTES as u64) {
            Some(address) => Ok(address as usize),
            None => bail!("no room in the shared memory: export malloc, or rewrite with --own-memory"),
        }
    }

    fn start(&self) -> usize {
        self.address.unwrap_or(0)
    }

    fn bytes<'a>(&'a self, store: &'a mut impl AsContextMut) -> Result<&'a mut [u8]> {
        self.memory.bytes(store, self.start()..self.start().saturating_add(BYTES))
    }

    fn read(&self, window: &[u8], at: usize) -> u64 {
        window[at..][..self.pointer_bytes].iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))
    }

    fn write(&self, window: &mut [u8], at: usize, value: usize) {
        window[at..][..self.pointer_bytes]
            .copy_from_slice(&(value as u64).to_le_bytes()[..self.pointer_bytes]);
    }

    /// Borrows the window, and writes its header.
    fn open(&mut self, store: &mut impl AsContextMut, stack_pointer: u64, rank: usize) -> Result<()> {
        let start = self.start();
        self.backup.copy_from_slice(self.memory.bytes(store, start..start.saturating_add(BYTES))?);
        let window = self.bytes(store)?;
        window[..POSITION].fill(0xff);
        self.write(window, POSITION, start + FRAMES);
        self.write(window, POSITION + self.pointer_bytes, start + BYTES);
        window[STACK_POINTER..RANK].copy_from_slice(&stack_pointer.to_le_bytes());
        window[RANK..FRAMES].copy_from_slice(&(rank as u64).to_le_bytes());
        Ok(())
    }

    /// Ends an unwind or a rewind, takes any frames that are left, and returns the stack pointer.
    pub fn close(&self, mut store: impl AsContextMut, frames: &mut Vec<u8>) -> Result<u64> {
        let stopped = self.stop.call(&mut store, ());
        let window = self.bytes(&mut store)?;
        self.drain(window, frames);
        let stack_pointer = window[STACK_POINTER..].first_chunk().copied().map_or(0, u64::from_le_bytes);
        window.copy_from_slice(&self.backup);
        stopped.map(|()| stack_pointer)
    }

    fn drain(&self, window: &mut [u8], frames: &mut Vec<u8>) {
        let position = (self.read(window, POSITION) as usize).wrapping_sub(self.start());
        frames.extend_from_slice(window.get(FRAMES..position).unwrap_or_default());
        self.write(window, POSITION, self.start() + FRAMES);
    }

    fn fill(&self, window: &mut [u8], frames: &mut Vec<u8>) {
        let first = frames.len().saturating_sub(BYTES - FRAMES);
        let end = FRAMES + frames.len() - first;
        window[FRAMES..end].copy_from_slice(&frames[first..]);
        frames.truncate(first);
        self.write(window, POSITION, self.start() + end);
    }

    pub fn start_unwind(&mut self, mut store: impl AsContextMut, rank: usize) -> Result<()> {
        self.open(&mut store, 0, rank)?;
        self.start_unwind.call(store, self.start())
    }

    pub fn start_rewind(
        &mut self,
        mut store: impl AsContextMut,
        frames: &mut Vec<u8>,
        stack_pointer: u64,
        rank: usize,
    ) -> Result<()> {
        self.open(&mut store, stack_pointer, rank)?;
        self.fill(self.bytes(&mut store)?, frames);
        self.start_rewind.call(store, self.start())
    }

    /// Empties or fills the window if that is what the module has called for, and returns whether it had.
    pub fn slide(
        &self,
        mut store: impl AsContextMut,
        frames: &mut Vec<u8>,
        is_rewinding: bool,
    ) -> Result<bool> {
        let window = self.bytes(&mut store)?;
        let is_requested = std::mem::take(&mut window[REQUEST]) != 0;
        if is_requested {
            self.drain(window, frames);
            if is_rewinding {
                self.fill(window, frames);
            }
        }
        Ok(is_requested)
    }

    /// Sets the stack pointer, unless given 0, and returns it.
    pub fn stack_pointer(&mut self, mut store: impl AsContextMut, value: u64) -> Result<u64> {
        self.start_rewind(&mut store, &mut Vec::new(), value, 0)?;
        self.close(store, &mut Vec::new())
    }

    /// Frees the references of `frames`, or if there are none, those of the stack that was rewound last.
    pub fn release(&mut self, mut store: impl AsContextMut, mut frames: Vec<u8>) -> Result<()> {
        if self.release.is_some() {
            self.start_rewind(&mut store, &mut frames, 0, 0)?;
            let released =
                self.release.iter().try_for_each(|release| release.call(&mut store, self.start() + POSITION));
            self.close(store, &mut frames).and(released)?;
        }
        Ok(())
    }
}

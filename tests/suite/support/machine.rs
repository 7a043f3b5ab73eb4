//! A wasmtime host that resumes at once whatever it suspends, and checks the buffer as it does.

use std::sync::LazyLock;

use wasmtime::error::Context;
use wasmtime::*;

const GARBAGE: u8 = 0xa5;
const GUARD: usize = 16;
pub const PAGE: usize = 1 << 16;

pub fn config() -> Config {
    let mut config = Config::new();
    config.wasm_gc(true).wasm_function_references(true).wasm_exceptions(true).wasm_wide_arithmetic(true);
    config.wasm_threads(true).shared_memory(true).relaxed_simd_deterministic(true);
    // Unoptimised, a long generated function can take 14 KB, and recurse 40 deep.
    config.max_wasm_stack(1 << 20);
    config.cranelift_opt_level(OptLevel::None).cranelift_regalloc_algorithm(RegallocAlgorithm::Backtracking);
    config
}

pub static ENGINE: LazyLock<Engine> = LazyLock::new(|| Engine::new(&config()).unwrap());

/// The bytes of a memory, shared or not.
pub fn bytes<'a>(mut store: impl AsContextMut + 'a, memory: &Extern) -> &'a mut [u8] {
    let (start, length) = match memory {
        Extern::SharedMemory(memory) => (memory.data().as_ptr() as *mut u8, memory.data_size()),
        _ => memory.clone().into_memory().map(|m| (m.data_ptr(&mut store), m.data_size(&store))).unwrap(),
    };
    // SAFETY: no test has a second thread in a store, and the store stays borrowed.
    unsafe { std::slice::from_raw_parts_mut(start, length) }
}

/// The part of a memory in which one instance's stack is saved.
#[derive(Clone)]
pub struct Buffer {
    pub memory: Extern,
    pub range: std::ops::Range<usize>,
    /// It is the guest's, and must be put back.
    pub is_borrowed: bool,
}

#[derive(Clone)]
struct Attached {
    start_unwind: Func,
    start_rewind: Func,
    stop: Func,
    counter: Option<Global>,
    buffer: Buffer,
    word: usize,
    contents: Vec<u8>,
    used: usize,
}

#[derive(Default)]
pub struct Host {
    /// What the imports were called with.
    pub trace: Vec<String>,
    pub suspensions: u64,
    /// How many pause points pass between suspensions.
    pub period: i64,
    /// A guest that suspends this often is taken to be stuck.
    pub most_suspensions: Option<u64>,
    pub may_suspend: bool,
    pub is_suspended: bool,
    /// Instances that call each other are all suspended together, each into its own buffer.
    attached: Vec<Attached>,
}

impl Host {
    pub fn new(period: i64) -> Host {
        Host { period, ..Host::default() }
    }
}

impl Attached {
    fn header(&self, turn: u64) -> usize {
        self.buffer.range.start + GUARD * (1 + turn as usize % 3)
    }

    fn pointer(&self, address: usize) -> Val {
        if self.word == 8 { Val::I64(address as i64) } else { Val::I32(address as i32) }
    }

    fn used(&self, memory: &[u8], header: usize) -> usize {
        let mut position = [0; 8];
        position[..self.word].copy_from_slice(&memory[header..][..self.word]);
        usize::from_le_bytes(position) - (header + 2 * self.word)
    }

    fn unwind(&mut self, mut store: impl AsContextMut, turn: u64) -> Result<()> {
        let (header, range) = (self.header(turn), self.buffer.range.clone());
        let memory = bytes(&mut store, &self.buffer.memory);
        if self.buffer.is_borrowed {
            self.contents = memory[range.clone()].to_vec();
        }
        memory[header - GUARD..header].fill(GARBAGE);
        memory[range.end - GUARD..range.end].fill(GARBAGE);
        for (index, value) in [header + 2 * self.word, range.end - GUARD].into_iter().enumerate() {
            memory[header + index * self.word..][..self.word]
                .copy_from_slice(&value.to_le_bytes()[..self.word]);
        }
        self.start_unwind.call(store, &[self.pointer(header)], &mut [])
    }

    fn turn_round(&mut self, mut store: impl AsContextMut, turn: u64) -> Result<()> {
        self.stop.call(&mut store, &[], &mut []).context("the buffer overflowed")?;
        let header = self.header(turn);
        let memory = bytes(&mut store, &self.buffer.memory);
        let mut guards =
            [header, self.buffer.range.end].into_iter().flat_map(|end| &memory[end - GUARD..end]);
        assert!(guards.all(|&byte| byte == GARBAGE), "wrote outside the buffer");
        self.used = self.used(memory, header);
        self.start_rewind.call(store, &[self.pointer(header)], &mut [])
    }

    fn finish(&mut self, mut store: impl AsContextMut, turn: u64) -> Result<()> {
        self.stop.call(&mut store, &[], &mut [])?;
        let header = self.header(turn);
        let memory = bytes(&mut store, &self.buffer.memory);
        assert_eq!(self.used(memory, header), 0, "the rewind left frames in the buffer");
        memory[header..][..2 * self.word + self.used].fill(GARBAGE);
        if self.buffer.is_borrowed {
            memory[self.buffer.range.clone()].copy_from_slice(&self.contents);
        }
        Ok(())
    }
}

fn each_attached(
    mut store: impl AsContextMut<Data = Host>,
    step: impl Fn(&mut Attached, StoreContextMut<Host>, u64) -> Result<()>,
) -> Result<()> {
    let mut store = store.as_context_mut();
    let (mut attached, turn) = (std::mem::take(&mut store.data_mut().attached), store.data().suspensions);
    let result = attached.iter_mut().try_for_each(|one| step(one, store.as_context_mut(), turn));
    store.data_mut().attached = attached;
    result
}

/// For an import: starts an unwind and returns false, or returns true if the import is to go ahead.
pub fn has_paused(mut store: impl AsContextMut<Data = Host>) -> Result<bool> {
    let mut store = store.as_context_mut();
    let host = store.data_mut();
    if !host.may_suspend || host.attached.is_empty() {
        return Ok(true);
    }
    ensure!(host.most_suspensions.is_none_or(|most| host.suspensions < most), "it never ends");
    host.is_suspended ^= true;
    if host.is_suspended {
        host.suspensions += 1;
        each_attached(store, |one, store, turn| one.unwind(store, turn)).map(|()| false)
    } else {
        each_attached(store, |one, store, turn| one.finish(store, turn)).map(|()| true)
    }
}

/// Lets a rewritten instance be suspended, at its pause points too if it has any.
pub fn attach(store: &mut Store<Host>, instance: Instance, buffer: Buffer) {
    let [start_unwind, start_rewind, stop] = ["start_unwind", "start_rewind", "stop_unwind"]
        .map(|name| instance.get_func(&mut *store, &format!("asyncify_{name}")).unwrap());
    let word = if start_unwind.ty(&*store).param(0).unwrap().is_i64() { 8 } else { 4 };
    let counter = instance.get_global(&mut *store, "asyncify_counter");
    if let Some(counter) = counter {
        let pause = Func::wrap(&mut *store, move |mut caller: Caller<Host>| {
            let period = caller.data().period;
            counter.set(&mut caller, period.into())?;
            has_paused(caller).map(drop)
        });
        instance.get_table(&mut *store, "asyncify_pause").unwrap().set(&mut *store, 0, pause.into()).unwrap();
    }
    let attached =
        Attached { start_unwind, start_rewind, stop, counter, buffer, word, contents: Vec::new(), used: 0 };
    store.data_mut().attached.push(attached);
}

pub fn detach_last(store: &mut Store<Host>) {
    store.data_mut().attached.pop();
}

pub fn own_buffer(store: &mut Store<Host>, instance: Instance) -> Option<Buffer> {
    let memory = instance.get_export(&mut *store, "asyncify_memory")?;
    Some(Buffer { range: 0..bytes(store, &memory).len(), memory, is_borrowed: false })
}

/// Calls `function` until it has finished. It is entered again with `again` for arguments.
pub fn call(
    store: &mut Store<Host>,
    function: Func,
    [arguments, again]: [&[Val]; 2],
    while_suspended: impl Fn(&mut Store<Host>),
) -> Result<Vec<Val>> {
    let period = store.data().period;
    each_attached(&mut *store, |one, store, _| one.counter.map_or(Ok(()), |c| c.set(store, period.into())))?;
    let mut results = vec![Val::I32(0); function.ty(&*store).results().len()];
    store.data_mut().may_suspend = true;
    let mut result = function.call(&mut *store, arguments, &mut results);
    while store.data().is_suspended && result.is_ok() {
        result = each_attached(&mut *store, |one, store, _| one.stop.call(store, &[], &mut []))
            .context("the buffer overflowed")
            .and_then(|()| {
                store.data_mut().may_suspend = false;
                while_suspended(store);
                store.data_mut().may_suspend = true;
                each_attached(&mut *store, |one, store, turn| one.turn_round(store, turn))
            })
            .and_then(|()| function.call(&mut *store, again, &mut results));
    }
    store.data_mut().may_suspend = false;
    if std::mem::take(&mut store.data_mut().is_suspended) {
        _ = each_attached(&mut *store, |one, store, _| one.stop.call(store, &[], &mut []));
    }
    result.map(|()| results)
}

/// A value, in a form that can be compared between stores.
pub fn describe(store: impl AsContext, value: &Val) -> String {
    match value {
        Val::ExternRef(Some(reference)) => {
            let data = reference.to_unrooted(&store).unwrap().data(&store).unwrap();
            format!("extern {:?}", data.and_then(|data| data.downcast_ref::<i32>()))
        }
        Val::AnyRef(Some(reference)) => {
            let reference = reference.to_unrooted(&store).unwrap();
            match reference.as_i31(&store).unwrap() {
                Some(small) => format!("{small:?}"),
                None => format!(
                    "{:?}",
                    [
                        reference.as_struct(&store).unwrap().is_some(),
                        reference.as_array(&store).unwrap().is_some()
                    ]
                ),
            }
        }
        Val::FuncRef(Some(_)) => "function".into(),
        Val::ExnRef(Some(_)) => "exception".into(),
        other => format!("{other:?}"),
    }
}

/// How a call ended, in a form that can be compared between stores.
pub fn outcome(store: &mut Store<Host>, result: Result<Vec<Val>>) -> String {
    let values = match result {
        Ok(values) => values,
        Err(error) => match (store.take_pending_exception(), error.downcast_ref::<Trap>()) {
            (Some(exception), _) => {
                let fields: Vec<_> = exception.fields(&mut *store).unwrap().collect();
                return format!("exception {}", outcome(store, Ok(fields)));
            }
            (None, Some(_)) if error.to_string() == "the buffer overflowed" => return error.to_string(),
            (None, Some(trap)) => return format!("{trap:?}"),
            (None, None) => {
                // Two runs would agree on this mistake of a test's own, and compare nothing.
                assert!(!format!("{error:#}").contains("unrooted"), "{error:#}");
                return format!("error: {}", error.root_cause());
            }
        },
    };
    values.iter().map(|value| describe(&*store, value)).collect::<Vec<_>>().join(" ")
}

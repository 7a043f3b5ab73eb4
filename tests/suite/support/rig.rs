//! An instance whose control functions a test calls by hand.
//!
//! The module is given as its fields. `$pause` and a memory are declared for it.

use wasm_asyncify::Options;
use wasmtime::*;

use super::machine::ENGINE;

pub const HEADER: i32 = 1024;
pub const START: i32 = 2048;
pub const JUNK: i32 = 0x5eadbeef;

#[derive(Default)]
pub struct State {
    /// The argument of each call of `$pause`, when rewinding too.
    pub arguments: Vec<i32>,
    /// The header that the next unwind uses.
    pub header: i32,
}

pub struct Rig {
    pub store: Store<State>,
    pub instance: Instance,
}

pub fn module(fields: &str) -> String {
    format!(
        r#"(module (import "env" "pause" (func $pause (param i32) (result i32)))
           {fields} (memory (export "memory") 1))"#
    )
}

/// Suspends, and returns its argument plus one when it is resumed.
pub fn pause(mut caller: Caller<State>, argument: i32) -> Result<i32> {
    let [state, start, stop] = ["get_state", "start_unwind", "stop_rewind"]
        .map(|name| caller.get_export(&format!("asyncify_{name}")).unwrap().into_func().unwrap());
    caller.data_mut().arguments.push(argument);
    if state.typed::<(), i32>(&caller)?.call(&mut caller, ())? == 2 {
        return stop.call(caller, &[], &mut []).map(|()| argument + 1);
    }
    let header = caller.data().header;
    start.call(caller, &[header.into()], &mut []).map(|()| JUNK)
}

impl Rig {
    pub fn new(fields: &str) -> Rig {
        Rig::with(fields, &Options::default())
    }

    pub fn with(fields: &str, options: &Options) -> Rig {
        Rig::load(&super::rewritten(module(fields), options))
    }

    pub fn load(wasm: &[u8]) -> Rig {
        let mut store = Store::new(&ENGINE, State::default());
        let mut linker = Linker::new(&ENGINE);
        linker.func_wrap("env", "pause", pause).unwrap();
        let instance = linker.instantiate(&mut store, &Module::new(&ENGINE, wasm).unwrap()).unwrap();
        let mut rig = Rig { store, instance };
        rig.use_buffer(HEADER, START, 32768);
        rig
    }

    pub fn use_buffer(&mut self, header: i32, start: i32, end: i32) {
        self.store.data_mut().header = header;
        self.write(header, start);
        self.write(header + 4, end);
    }

    pub fn memory(&mut self) -> &mut [u8] {
        self.instance.get_memory(&mut self.store, "memory").unwrap().data_mut(&mut self.store)
    }

    pub fn read(&mut self, address: i32) -> i32 {
        i32::from_le_bytes(self.memory()[address as usize..][..4].try_into().unwrap())
    }

    pub fn write(&mut self, address: i32, value: i32) {
        self.memory()[address as usize..][..4].copy_from_slice(&value.to_le_bytes());
    }

    /// The saved words of the stack in the usual buffer.
    pub fn frames(&mut self) -> Vec<i32> {
        (START..self.read(HEADER)).step_by(4).map(|address| self.read(address)).collect()
    }

    /// Calls an export with `arguments` and then zeros, and returns its `i32` result or 0.
    pub fn try_call(&mut self, name: &str, arguments: &[Val]) -> Result<i32> {
        let function = self.instance.get_func(&mut self.store, name).unwrap();
        let ty = function.ty(&self.store);
        let zeros = ty.params().skip(arguments.len()).map(|ty| ty.default_value().unwrap());
        let arguments: Vec<_> = arguments.iter().copied().chain(zeros).collect();
        let mut results = vec![Val::I32(0); ty.results().len()];
        function.call(&mut self.store, &arguments, &mut results)?;
        Ok(results.first().and_then(Val::i32).unwrap_or(0))
    }

    #[track_caller]
    pub fn call(&mut self, name: &str, arguments: &[i32]) -> i32 {
        self.try_call(name, &arguments.iter().map(|&value| value.into()).collect::<Vec<_>>()).unwrap()
    }

    /// Calls an export that must suspend.
    #[track_caller]
    pub fn suspend(&mut self, name: &str, arguments: &[i32]) {
        self.call(name, arguments);
        assert_eq!(self.call("asyncify_get_state", &[]), 1);
        self.call("asyncify_stop_unwind", &[]);
    }

    #[track_caller]
    pub fn resume(&mut self, name: &str, header: i32) -> i32 {
        self.call("asyncify_start_rewind", &[header]);
        self.call(name, &[])
    }

    /// Calls an export and resumes it until it is done.
    #[track_caller]
    pub fn finish(&mut self, name: &str, arguments: &[i32]) -> i32 {
        let mut result = self.call(name, arguments);
        while self.call("asyncify_get_state", &[]) == 1 {
            self.call("asyncify_stop_unwind", &[]);
            result = self.resume(name, self.store.data().header);
        }
        result
    }

    /// The name of the function in which a call that must reach `unreachable` does so.
    #[track_caller]
    pub fn trap(&mut self, name: &str, arguments: &[i32]) -> String {
        let arguments: Vec<_> = arguments.iter().map(|&value| value.into()).collect();
        let error = self.try_call(name, &arguments).unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&Trap::UnreachableCodeReached), "{error:?}");
        error.downcast_ref::<WasmBacktrace>().unwrap().frames()[0].func_name().unwrap_or_default().into()
    }
}

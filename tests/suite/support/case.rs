//! Runs a module that follows the protocol of wat/README.md in wasmtime.

use wasm_asyncify::Options;
use wasmtime::*;

use super::machine::{self, Buffer, ENGINE, Host, PAGE};

/// Everything that a run lets its host see.
#[derive(Debug, PartialEq)]
pub struct Observed {
    pub outcome: String,
    trace: Vec<String>,
    globals: Vec<String>,
    first_page: Vec<(usize, u8)>,
}

fn linker(store: &mut Store<Host>, while_suspended: fn(&mut Caller<Host>)) -> Result<Linker<Host>> {
    let mut linker = Linker::new(&ENGINE);
    let pause = move |caller: &mut Caller<Host>, argument: i32| -> Result<bool> {
        let is_resuming = caller.data().is_suspended;
        let trace = &mut caller.data_mut().trace;
        if is_resuming {
            let paused_with = trace.iter().rfind(|entry| entry.starts_with("pause"));
            assert_eq!(paused_with, Some(&format!("pause {argument}")), "the argument changed");
        } else {
            trace.push(format!("pause {argument}"));
        }
        let is_ready = machine::has_paused(&mut *caller)?;
        if is_ready && !is_resuming {
            while_suspended(caller);
        }
        Ok(is_ready)
    };
    let tag = Tag::new(&mut *store, &TagType::new(FuncType::new(&ENGINE, [ValType::I32], [])))?;
    let ty = ExnType::from_tag_type(&tag.ty(&*store))?;
    let exception = ExnRefPre::new(&mut *store, ty);
    let raise = std::sync::Arc::new(move |caller: &mut Caller<Host>, value: i32| -> Result<()> {
        let exception = ExnRef::new(&mut *caller, &exception, &tag, &[value.into()])?;
        caller.as_context_mut().throw(exception)
    });
    let raise_later = raise.clone();

    linker.func_wrap("env", "pause", move |mut caller: Caller<Host>, argument: i32| {
        Ok(if pause(&mut caller, argument)? { argument.wrapping_add(1) } else { 0x5eadbeef })
    })?;
    linker.func_wrap("env", "pause_and_raise", move |mut caller: Caller<Host>, value: i32| {
        if pause(&mut caller, value)? { raise_later(&mut caller, value) } else { Ok(()) }
    })?;
    linker
        .func_wrap("env", "raise", move |mut caller: Caller<Host>, value: i32| raise(&mut caller, value))?;
    linker.func_wrap("env", "box", |mut caller: Caller<Host>, value: i32| {
        caller.data_mut().trace.push(format!("box {value}"));
        ExternRef::new(caller, value).map(Some)
    })?;
    linker.func_wrap("env", "unbox", |caller: Caller<Host>, boxed: Option<Rooted<ExternRef>>| {
        Ok(*boxed.unwrap().data(&caller)?.unwrap().downcast_ref::<i32>().unwrap())
    })?;
    let memory = Memory::new(&mut *store, MemoryType::new(1, None)?)?;
    linker.define(&*store, "env", "memory", memory)?;
    for name in ["__asyncify_state", "__asyncify_data"] {
        let global = Global::new(&mut *store, GlobalType::new(ValType::I32, Mutability::Var), 0.into())?;
        linker.define(&*store, "env", name, global)?;
    }
    Ok(linker)
}

/// Runs `module`, suspending if there is a `period`. Also returns the number of suspensions.
pub fn run(module: &[u8], period: Option<i64>) -> (Observed, u64) {
    let mut store = Store::new(&ENGINE, Host::new(period.unwrap_or(0)));
    let linker = linker(&mut store, |caller| {
        let function = caller.get_export("while_suspended").and_then(Extern::into_func);
        function.inspect(|function| function.call(caller, &[], &mut []).unwrap());
    });
    let instance = linker.unwrap().instantiate(&mut store, &Module::new(&ENGINE, module).unwrap()).unwrap();
    let memory = instance.get_export(&mut store, "memory");

    // The plain run grows its memory too, so that `memory.size` agrees.
    let grown = memory.clone().or_else(|| instance.get_export(&mut store, "asyncify_memory")).map(|memory| {
        let start = PAGE
            * match &memory {
                Extern::SharedMemory(memory) => memory.grow(4),
                _ => memory.clone().into_memory().unwrap().grow(&mut store, 4),
            }
            .unwrap() as usize;
        Buffer { memory, range: start..start + 4 * PAGE, is_borrowed: false }
    });
    if period.is_some() {
        let buffer = machine::own_buffer(&mut store, instance).or(grown);
        machine::attach(&mut store, instance, buffer.unwrap());
    }

    let hook = instance.get_func(&mut store, "while_suspended");
    let run = instance.get_func(&mut store, "run").unwrap();
    let result = machine::call(&mut store, run, [&[]; 2], |store| {
        hook.inspect(|function| function.call(store, &[], &mut []).unwrap());
    });
    let outcome = machine::outcome(&mut store, result);

    let exports = instance.exports(&mut store).filter(|export| !export.name().contains("asyncify"));
    let globals: Vec<_> = exports.filter_map(Export::into_global).collect();
    let globals = globals.iter().map(|global| format!("{:?}", global.get(&mut store))).collect();
    let first_page = memory.map_or(Vec::new(), |memory| machine::bytes(&mut store, &memory)[..PAGE].to_vec());
    let first_page = first_page.into_iter().enumerate().filter(|&(_, byte)| byte != 0).collect();
    let Host { trace, suspensions, .. } = store.into_data();
    (Observed { outcome, trace, globals, first_page }, suspensions)
}

/// Checks that the rewritten module, suspended wherever it can be, does as the original does.
/// Returns the outcome and the number of suspensions.
pub fn compare(original: &[u8], options: &Options, period: i64) -> (String, u64) {
    let (expected, _) = run(original, None);
    let (actual, suspensions) = run(&super::rewritten(original, options), Some(period));
    assert_eq!(actual, expected);
    (actual.outcome, suspensions)
}

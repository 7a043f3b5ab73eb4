//! A differential test on wasm-smith's modules: plain, against rewritten and suspended.

use arbitrary::Unstructured;
use rand::rngs::SmallRng;
use rand::{Rng, RngExt, SeedableRng};
use wasm_asyncify::{Optimize, Options};
use wasmparser::{Operator, Payload};
use wasmtime::*;

use crate::support::machine::{self, Buffer, ENGINE, Host, PAGE};
use crate::support::{payloads, probe, rewritten, seeds};

fn generate(random: &mut SmallRng) -> Option<Vec<u8>> {
    let mut entropy = vec![0; random.random_range(500..12_000)];
    random.fill_bytes(&mut entropy);
    let gc_enabled = random.random_ratio(2, 3);
    let config = wasm_smith::Config {
        gc_enabled,
        exceptions_enabled: random.random_ratio(2, 3),
        tail_call_enabled: random.random(),
        simd_enabled: random.random_ratio(1, 3),
        export_everything: random.random_ratio(2, 3),
        disallow_traps: random.random_ratio(3, 4),
        allow_start_export: random.random_ratio(1, 4),
        wide_arithmetic_enabled: true,
        relaxed_simd_enabled: false,
        compact_imports_enabled: false,
        canonicalize_nans: true,
        // Its atomic waits would block.
        threads_enabled: false,
        min_types: 2,
        max_types: 12,
        min_funcs: 3,
        max_funcs: 10,
        min_exports: 3,
        max_imports: 6,
        max_globals: 8,
        max_tags: 3,
        max_tables: 3,
        max_memories: 2,
        max_data_segments: 2,
        max_element_segments: 3,
        max_elements: 10,
        max_instructions: 300,
        max_memory32_bytes: 4 << 16,
        max_memory64_bytes: 4 << 16,
        max_table_elements: 100,
        memory_max_size_required: true,
        table_max_size_required: true,
        ..Default::default()
    };
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&entropy)).ok()?;
    module.ensure_termination(200).ok()?;
    Some(module.to_bytes())
}

fn sample(store: impl AsContextMut, ty: &ValType, seed: i32) -> Result<Val> {
    Ok(match ty {
        ValType::I32 => Val::I32(seed),
        ValType::I64 => Val::I64(i64::from(seed) << 31 | 3),
        ValType::F32 => (seed as f32).into(),
        ValType::F64 => f64::from(seed).into(),
        ValType::V128 => Val::V128(((seed as u128) << 70 | 9).into()),
        ValType::Ref(ty) if matches!(ty.heap_type(), HeapType::Extern) => ExternRef::new(store, seed)?.into(),
        _ => ty.default_value().ok_or_else(|| format_err!("no such value"))?,
    })
}

/// An import that suspends, records its arguments when it is resumed, and returns fresh values.
fn import(store: &mut Store<Host>, ty: FuncType) -> Func {
    Func::new(store, ty.clone(), move |mut caller, arguments, results| {
        // Junk is needed before an unwind starts, since there may be none.
        for (result, ty) in results.iter_mut().zip(ty.results()) {
            *result = sample(&mut caller, &ty, -1)?;
        }
        if machine::has_paused(&mut caller)? {
            let arguments: Vec<_> = arguments.iter().map(|value| machine::describe(&caller, value)).collect();
            caller.data_mut().trace.push(arguments.join(" "));
            let seed = caller.data().trace.len() as i32;
            for (result, ty) in results.iter_mut().zip(ty.results()) {
                *result = sample(&mut caller, &ty, seed)?;
            }
        }
        Ok(())
    })
}

/// Calls every export. Returns all that can be seen, and the number of suspensions.
fn run(wasm: &[u8], period: Option<i64>) -> Option<(Vec<String>, u64)> {
    let module = Module::new(&ENGINE, wasm).unwrap();
    let mut store = Store::new(&ENGINE, Host::new(period.unwrap_or(0)));
    store.data_mut().most_suspensions = Some(2_000_000);
    let imports = module.imports().map(|wanted| match wanted.ty() {
        ExternType::Func(ty) => Some(import(&mut store, ty).into()),
        other => other.default_value(&mut store).ok(),
    });
    let imports = imports.collect::<Option<Vec<Extern>>>()?;
    let instance = match Instance::new(&mut store, &module, &imports) {
        Ok(instance) => instance,
        Err(error) => return Some((vec![machine::outcome(&mut store, Err(error))], 0)),
    };
    let exports = instance.exports(&mut store).filter(|export| !export.name().starts_with("asyncify_"));
    let exports: Vec<_> = exports.map(Export::into_extern).collect();
    if period.is_some() {
        let buffer = machine::own_buffer(&mut store, instance).unwrap_or_else(|| {
            let memory = exports.iter().find(|export| matches!(export, Extern::Memory(_))).unwrap().clone();
            Buffer { memory, range: 0..PAGE, is_borrowed: true }
        });
        machine::attach(&mut store, instance, buffer);
    }

    let imported = module.imports().filter(|import| import.ty().func().is_some()).count() as u32;
    let is_import = exported(wasm).into_iter().map(|export| export.index < imported);
    let mut seen = Vec::new();
    for (export, is_import) in exports.iter().zip(is_import) {
        let Extern::Func(function) = export else { continue };
        let params: Vec<_> = function.ty(&store).params().collect();
        let mut samples =
            |seed| params.iter().map(|ty| sample(&mut store, ty, seed)).collect::<Result<Vec<_>>>();
        let (Ok(arguments), Ok(again)) = (samples(5), samples(if is_import { 5 } else { 0 })) else {
            continue;
        };
        let result = machine::call(&mut store, *function, [&arguments, &again], |_| {});
        seen.push(machine::outcome(&mut store, result));
    }
    for export in &exports {
        let values = match export {
            Extern::Global(global) => vec![global.get(&mut store)],
            Extern::Table(table) => {
                (0..table.size(&store)).map(|i| table.get(&mut store, i).unwrap().into()).collect()
            }
            Extern::Memory(memory) => {
                let hash = std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, memory.data(&store));
                vec![Val::I64(hash as i64)]
            }
            _ => continue,
        };
        seen.push(machine::outcome(&mut store, Ok(values)));
    }
    let Host { trace, suspensions, .. } = store.into_data();
    // The two runs differ in how much stack, heap and buffer they need.
    let is_exhausted = |entry: &String| {
        ["overflowed", "StackOverflow", "heap", "TooLarge"].iter().any(|e| entry.contains(e))
    };
    (!seen.iter().any(is_exhausted)).then_some(([seen, trace].concat(), suspensions))
}

fn exported(wasm: &[u8]) -> Vec<wasmparser::Export<'_>> {
    let sections = payloads(wasm).filter_map(|payload| match payload {
        Payload::ExportSection(section) => Some(section),
        _ => None,
    });
    sections.flatten().map(Result::unwrap).collect()
}

/// Runs the module for `seed` both ways. `tamper` sees the rewritten module first.
fn both_runs(seed: u64, tamper: impl Fn(&mut [u8])) -> Option<([Vec<String>; 2], u64)> {
    let mut random = SmallRng::seed_from_u64(seed);
    let original = generate(&mut random)?;
    let (expected, _) = run(&original, None)?;

    let module = Module::new(&ENGINE, &original).unwrap();
    let first_memory =
        module.exports().find_map(|export| Some((export.name(), export.ty().memory()?.minimum())));
    let memory = match first_memory {
        Some((name, 1..)) if random.random() => wasm_asyncify::Memory::Named(name.into()),
        _ => wasm_asyncify::Memory::Own { pages: 16 },
    };
    let optimize = if random.random() { Optimize::Speed } else { Optimize::Size };
    let options = Options { preempt: random.random_ratio(7, 8), memory, optimize, ..Options::default() };
    let density = [0.0, 0.02, 0.1, 0.4][random.random_range(0..4)];
    let mut wasm = rewritten(probe::with_loops(&original, || random.random_bool(density)), &options);
    tamper(&mut wasm);
    let (actual, suspensions) = run(&wasm, Some(random.random_range(1..3)))?;
    Some(([actual, expected], suspensions))
}

#[test]
fn suspending_changes_nothing() {
    seeds::check(300, 3000, |seed| {
        let Some(([actual, expected], suspensions)) = both_runs(seed, |_| {}) else { return 0 };
        assert_eq!(actual, expected);
        suspensions
    });
}

/// Makes the first function that restores two or more locals forget one of them.
fn drop_one_local(wasm: &mut [u8]) {
    const DROP_NOP: [u8; 2] = [0x1a, 0x01];
    let place = payloads(wasm).find_map(|payload| {
        let Payload::CodeSectionEntry(body) = payload else { return None };
        let operators = body.get_operators_reader().unwrap().into_iter_with_offsets();
        let operators: Vec<_> = operators
            .map(Result::unwrap)
            .skip_while(|(op, _)| matches!(op, Operator::Block { .. }))
            .collect();
        use Operator::{Call, GlobalGet, I32Const, If, LocalSet};
        match operators[..] {
            [
                (GlobalGet { .. }, _),
                (If { .. }, _),
                (I32Const { .. }, _),
                (Call { .. }, _),
                (LocalSet { local_index: ..128 }, at),
                (LocalSet { .. }, _),
                ..,
            ] => Some(at),
            _ => None,
        }
    });
    place.into_iter().for_each(|at| wasm[at..at + 2].copy_from_slice(&DROP_NOP));
}

#[test]
fn a_local_dropped_from_a_frame_is_caught() {
    let differs =
        |seed| both_runs(seed, drop_one_local).is_some_and(|([actual, expected], _)| actual != expected);
    assert!((0..300).any(differs));
}

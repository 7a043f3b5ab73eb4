//! The custom sections that describe a rewritten module to its host.

use wasm_encoder::{AbstractHeapType as Abstract, CustomSection, Encode, HeapType, Section, ValType};
use wasmparser::{ExternalKind, TypeRef};

use crate::analyse::{Role, ShadowStack};
use crate::description::{Description, Stack, VERSION, import_name};
use crate::runtime::Needs;
use crate::{Context, Error, Result, abi};

/// The most address space that the stacks of overlapping calls take.
const STACK_BUDGET: u64 = 1 << 30;

pub(super) fn append(
    context: &Context,
    needs: &Needs,
    linked: &super::Linked,
    module: &mut Vec<u8>,
) -> Result<()> {
    let json = serde_json::to_vec(&description(context, linked))
        .map_err(|error| Error::Internal(error.to_string()))?;
    CustomSection { name: abi::SECTION.into(), data: json.into() }.append_to(module);

    let mut words = Vec::new();
    needs.most_sites.encode(&mut words);
    needs.frame_bytes.iter().for_each(|bytes| (bytes / 4).encode(&mut words));
    CustomSection { name: abi::FRAMES_SECTION.into(), data: words.into() }.append_to(module);
    Ok(())
}

fn description(context: &Context, linked: &super::Linked) -> Description {
    let Context { input, analysis, .. } = context;
    let imports = (0..).zip(input.function_imports());
    let suspending =
        imports.filter(|&(function, _)| analysis.roles[function as usize] == Role::SuspendingImport);
    let suspending: Vec<(u32, _)> =
        suspending.map(|(f, import)| (f, import_name(import.module, import.name))).collect();
    let results = suspending.iter().map(|(function, name)| {
        (name.clone(), input.signature(*function).results.iter().map(|&ty| junk(ty)).collect::<String>())
    });
    Description {
        version: VERSION,
        memory: memory_name(context, linked),
        state: linked.state.clone(),
        pointer: analysis.memory.pointer_bytes(),
        results: results.filter(|(_, junk)| !matches!(junk.as_str(), "" | "0")).collect(),
        imports: analysis
            .roles
            .contains(&Role::Import)
            .then(|| suspending.into_iter().map(|(_, name)| name).collect()),
        stack: stack(context),
    }
}

fn junk(ty: ValType) -> char {
    match ty {
        ValType::I64 => 'n',
        ValType::Ref(reference) => match reference.heap_type {
            HeapType::Abstract {
                ty: Abstract::Extern | Abstract::Any | Abstract::Eq | Abstract::I31,
                ..
            } => '0',
            _ if reference.nullable => 'r',
            HeapType::Abstract { ty: Abstract::Func, .. } => 'f',
            _ => 'x',
        },
        _ => '0',
    }
}

fn memory_name(context: &Context, linked: &super::Linked) -> Vec<String> {
    let (input, index) = (context.input, context.analysis.memory.index);
    let export =
        input.exports.iter().find(|export| export.kind == ExternalKind::Memory && export.index == index);
    let import =
        input.imports.iter().filter(|import| matches!(import.ty, TypeRef::Memory(_))).nth(index as usize);
    match (export, import) {
        (Some(export), _) => vec![export.name.into()],
        (_, Some(import)) => vec![import.module.into(), import.name.into()],
        _ => {
            let added = linked
                .exports
                .iter()
                .find(|export| (export.1, export.2) == (wasm_encoder::ExportKind::Memory, index));
            added.map(|(name, ..)| name.clone()).into_iter().collect()
        }
    }
}

fn stack(context: &Context) -> Option<Stack> {
    let Context { input, analysis, .. } = context;
    match analysis.stack {
        ShadowStack::None => None,
        // Calls that end in the reverse order of their starts are safe on any stack.
        ShadowStack::Doubtful => Some(Stack { shared: u32::MAX.into(), ..Stack::default() }),
        ShadowStack::Found { bytes, least_bytes, .. } => {
            let maximum =
                input.memories.first()?.maximum.map_or(u64::MAX, |pages| pages.saturating_mul(1 << 16));
            Some(Stack {
                size: bytes,
                most: STACK_BUDGET.min(maximum / 4).checked_div(bytes).unwrap_or(0),
                shared: least_bytes / 4,
                grow: analysis.memory.index == 0
                    && !analysis.summaries.iter().any(|summary| summary.reads_memory_size),
            })
        }
    }
}

//! Puts the output together.
//!
//! walrus's own emitter is not used. It renumbers functions, merges types that only look alike,
//! drops local names, and takes quadratic time on the deep nests that hoisting makes.

mod features;
mod hints;
mod link;
mod names;
mod sections;

pub(crate) use hints::SECTION as HINTS_SECTION;

use wasm_encoder::{CustomSection, Encode, Section as _, SectionId};
use wasmparser::CustomSectionReader;

use crate::error::describe_function;
use crate::read::{self, Section};
use crate::rewrite::Rewritten;
use crate::runtime::Needs;
use crate::{Context, Error, Result, Warning, limits};
use link::Linked;

const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Code, Data]
};

pub(crate) fn module(
    context: &Context,
    needs: &Needs,
    functions: Vec<Rewritten>,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<u8>> {
    let linked = link::link(context, needs, functions)?;
    let input = context.input;
    let mut module = Vec::with_capacity(input.bytes.len() * 3 / 2);
    module.extend(wasm_encoder::Module::HEADER);

    let mut original = input.sections.iter().peekable();
    for id in ORDER {
        // A custom section stays before the standard one that it came before, so `dylink.0` stays first.
        let is_due = |section: &Section| matches!(section, Section::Standard { id: other, .. } if *other == u8::from(id));
        let customs = original.clone().take_while(|section| matches!(section, Section::Custom(_))).count();
        if id == SectionId::Type || original.clone().nth(customs).is_some_and(is_due) {
            for section in original.by_ref().take(customs) {
                copy_custom(context, &linked, section, &mut module, warnings);
            }
        }
        let contents = match original.next_if(|section| is_due(section)) {
            Some(Section::Standard { contents, .. }) => Some(&input.bytes[contents.clone()]),
            _ => None,
        };
        match id {
            SectionId::Code => write_code(context, &linked, &mut module)?,
            _ => sections::write(context, &linked, id, contents, &mut module)?,
        }
    }
    // The specification wants the names after the data, and LLVM wants them before `producers`.
    names::section(context, &linked).append_to(&mut module);
    original.for_each(|section| copy_custom(context, &linked, section, &mut module, warnings));

    validate(&linked, &module)?;
    Ok(module)
}

fn write_code(context: &Context, linked: &Linked, module: &mut Vec<u8>) -> Result<()> {
    let hints = hints::section(context, linked);
    if !hints.is_empty() {
        hints.append_to(module);
    }
    let mut section = wasm_encoder::CodeSection::new();
    for function in &linked.functions {
        let bytes = match &function.code {
            Some(code) => &code.bytes,
            None => context.input.body(function.index).1.as_bytes(),
        };
        limits::check(bytes.len() as u64, limits::FUNCTION_BYTES, || {
            let function = describe_function(function.index, context.name(function.index));
            format!("the size in bytes of the rewritten {function}")
        })?;
        section.raw(bytes);
    }
    module.push(SectionId::Code.into());
    section.encode(module);
    Ok(())
}

fn copy_custom(
    context: &Context,
    linked: &Linked,
    section: &Section,
    module: &mut Vec<u8>,
    warnings: &mut Vec<Warning>,
) {
    let Section::Custom(section) = section else { return };
    let data = match section.name() {
        "name" | hints::SECTION => return,
        features::SECTION => {
            features::extend(section.data(), &features::added(context, linked)).map(Into::into)
        }
        _ if describes_code(section) => None,
        _ => Some(section.data().into()),
    };
    match data {
        Some(data) => CustomSection { name: section.name().into(), data }.append_to(module),
        None => warnings.push(Warning::DroppedSection(section.name().into())),
    }
}

fn describes_code(section: &CustomSectionReader) -> bool {
    let name = section.name();
    matches!(name, "sourceMappingURL" | "external_debug_info" | "build_id")
        || [".debug_", "metadata.code.", "reloc."].iter().any(|prefix| name.starts_with(prefix))
}

/// Functions that were copied are valid already.
fn validate(linked: &Linked, module: &[u8]) -> Result<()> {
    let first = linked.functions.first().map_or(0, |function| function.index);
    let function_count = u64::from(first) + linked.functions.len() as u64;
    limits::check(function_count, limits::FUNCTIONS, || "the rewritten module's number of functions".into())?;
    limits::check(module.len() as u64, limits::MODULE_BYTES, || {
        "the rewritten module's size in bytes".into()
    })?;
    let is_new = |index: u32| linked.functions[(index - first) as usize].code.is_some();
    read::validate(module, is_new).map_err(|error| match error {
        // The input is at one of the other limits that validators share with engines.
        Error::Invalid { message, .. } if message.contains("exceeds") => {
            Error::Options(format!("the rewritten module would be past an engine limit: {message}"))
        }
        other => Error::Internal(format!("the output does not validate: {other}")),
    })
}

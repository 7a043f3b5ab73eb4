//! Puts the output together.
//!
//! walrus's own emitter is not used. It renumbers functions, merges types that only look alike,
//! drops local names, and takes quadratic time on the deep nests that hoisting makes.

mod customs;
mod debug;
mod describe;
mod features;
mod hints;
mod link;
mod names;
mod sections;
mod state;

#[cfg(feature = "command")]
pub(crate) use debug::source_map::url as source_map_url;
pub(crate) use features::added as added_features;
pub(crate) use hints::SECTION as HINTS_SECTION;
pub(crate) use link::{Linked, link};

use wasm_encoder::{Encode, Section as _, SectionId};

use crate::error::describe_function;
use crate::read::{self, Section};
use crate::runtime::Needs;
use crate::{Context, Error, Result, Warning, limits};
use debug::{Moved, Moves};

const ORDER: [SectionId; 13] = {
    use SectionId::*;
    [Type, Import, Function, Table, Memory, Tag, Global, Export, Start, Element, DataCount, Code, Data]
};

/// Returns the module, and its source map if the input's was given.
pub(crate) fn module(
    context: &Context,
    needs: &Needs,
    linked: &Linked,
    warnings: &mut Vec<Warning>,
) -> Result<(Vec<u8>, Option<String>)> {
    let input = context.input;
    let mut module = Vec::with_capacity(input.bytes.len() * 3 / 2);
    module.extend(wasm_encoder::Module::HEADER);

    let mut moves = Default::default();
    let mut original = input.sections.iter().peekable();
    for id in ORDER {
        // A custom section stays before the standard one that it came before, so `dylink.0` stays first.
        let is_due = |section: &Section| matches!(section, Section::Standard { id: other, .. } if *other == u8::from(id));
        let customs = original.clone().take_while(|section| matches!(section, Section::Custom(_))).count();
        if id == SectionId::Type || original.clone().nth(customs).is_some_and(is_due) {
            for section in original.by_ref().take(customs) {
                customs::copy(context, linked, section, &mut module, warnings);
            }
        }
        let contents = match original.next_if(|section| is_due(section)) {
            Some(Section::Standard { contents, .. }) => Some(contents.clone()),
            _ => None,
        };
        match id {
            SectionId::Code => {
                moves = write_code(context, linked, contents.unwrap_or_default().start, &mut module)?
            }
            _ => {
                sections::write(context, linked, id, contents.map(|range| &input.bytes[range]), &mut module)?
            }
        }
    }
    if context.has_dwarf {
        match debug::dwarf::moved(context, &moves) {
            Ok(sections) => module.extend(sections),
            Err(error) => warnings.push(Warning::DroppedDwarf(error.to_string())),
        }
    }
    // The specification wants the names after the data, and LLVM wants them before `producers`.
    names::section(context, linked).append_to(&mut module);
    original.for_each(|section| customs::copy(context, linked, section, &mut module, warnings));
    customs::source_map_url(context, &mut module);
    describe::append(context, needs, linked, &mut module)?;

    validate(linked, &module)?;
    let source_map =
        context.options.source_map.as_ref().map(|map| debug::source_map::moved(&map.json, &moves));
    Ok((module, source_map.transpose()?))
}

/// Returns where the input's functions have gone, and where their copies have.
fn write_code<'a>(
    context: &Context,
    linked: &'a Linked,
    input_start: usize,
    module: &mut Vec<u8>,
) -> Result<[Moves<'a>; 2]> {
    let hints = hints::section(context, linked);
    if !hints.is_empty() {
        hints.append_to(module);
    }
    let bodies = || linked.functions.iter().map(|function| (function, function.bytes(context.input)));
    let sized = |size: usize| size + (size.max(1).ilog2() / 7 + 1) as usize;
    let count = linked.functions.len();
    let size = sized(count) - count + bodies().map(|(_, bytes)| sized(bytes.len())).sum::<usize>();
    limits::check(size as u64, limits::MODULE_BYTES, || "the size in bytes of the rewritten code".into())?;
    module.push(SectionId::Code.into());
    size.encode(module);

    let mut moves = [(); 2]
        .map(|()| Moves { functions: Vec::new(), code_starts: [input_start as u32, module.len() as u32] });
    count.encode(module);
    for (function, bytes) in bodies() {
        limits::check(bytes.len() as u64, limits::FUNCTION_BYTES, || {
            let function = describe_function(function.index, context.name(function.index));
            format!("the size in bytes of the rewritten {function}")
        })?;
        bytes.encode(module);
        if let Some(original) = function.original.filter(|_| context.tracks_origins) {
            let input = context.input.body(original).1.range();
            let output = (module.len() - bytes.len()) as u32..module.len() as u32;
            let origins = function.code.as_ref().map(|code| &code.origins[..]);
            moves[usize::from(original != function.index)].functions.push(Moved::new(
                input.start as u32..input.end as u32,
                output,
                origins,
            ));
        }
    }
    Ok(moves)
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

//! Validates a module and, if it is not valid, says why in the user's terms.

use wasmparser::{BinaryReaderError, Parser, Payload, TypeRef, ValidPayload, Validator, WasmFeatures};

use super::{FEATURES, function_names};
use crate::demangle::escape_controls;
use crate::{Error, Location, Result, parallel};

const UNSUPPORTED: [(WasmFeatures, &str); 6] = [
    (WasmFeatures::STACK_SWITCHING, "stack switching"),
    (WasmFeatures::SHARED_EVERYTHING_THREADS, "shared-everything threads"),
    (WasmFeatures::CUSTOM_PAGE_SIZES, "custom page sizes"),
    (WasmFeatures::CUSTOM_DESCRIPTORS, "custom descriptors"),
    (WasmFeatures::COMPACT_IMPORTS, "compact imports"),
    (WasmFeatures::MEMORY_CONTROL, "memory control"),
];

/// Validates the sections, and the bodies of the functions that `wanted` picks by index.
pub(crate) fn validate(bytes: &[u8], wanted: impl Fn(u32) -> bool) -> Result<()> {
    check(bytes, FEATURES, wanted).map_err(|error| explain(bytes, &error))
}

fn check(
    bytes: &[u8],
    features: WasmFeatures,
    wanted: impl Fn(u32) -> bool,
) -> Result<(), BinaryReaderError> {
    let mut validator = Validator::new_with_features(features);
    let mut functions = Vec::new();
    for payload in parser(features).parse_all(bytes) {
        match validator.payload(&payload?)? {
            ValidPayload::Func(function, body) if wanted(function.index) => {
                functions.push((function, body));
            }
            _ => {}
        }
    }
    parallel::try_map(&functions, |(function, body)| validator_for(function).validate(body))?;
    Ok(())
}

pub(super) fn parser(features: WasmFeatures) -> Parser {
    let mut parser = Parser::new(0);
    parser.set_features(features);
    parser
}

pub(super) type Unchecked = wasmparser::FuncToValidate<wasmparser::ValidatorResources>;
pub(super) type BodyValidator<'a> = wasmparser::FuncValidator<&'a wasmparser::ValidatorResources>;

pub(super) fn validator_for(function: &Unchecked) -> BodyValidator<'_> {
    let Unchecked { ref resources, index, ty, features } = *function;
    wasmparser::FuncToValidate { resources, index, ty, features }.into_validator(Default::default())
}

pub(super) fn explain(bytes: &[u8], error: &BinaryReaderError) -> Error {
    let location = locate(bytes, error.offset());
    if is_truncated(bytes) {
        return Error::Truncated(Location { offset: bytes.len(), function: None });
    }
    // A proposal is to blame if the module gets past this place once it is enabled.
    let in_function = location.function.as_ref().map(|(index, _)| *index);
    let gets_further = |feature| {
        let result = check(bytes, FEATURES | feature, |index| Some(index) == in_function);
        result.err().is_none_or(|other| other.offset() > error.offset())
    };
    match UNSUPPORTED.iter().find(|(feature, _)| gets_further(*feature)) {
        Some((_, proposal)) => Error::Unsupported { proposal, location },
        None => Error::Invalid { message: escape_controls(error.message()), location },
    }
}

/// Whether the parser would go on if there were more bytes.
fn is_truncated(mut bytes: &[u8]) -> bool {
    let mut parser = parser(FEATURES);
    let (mut functions, mut has_code) = (0, false);
    loop {
        match parser.parse(bytes, false) {
            Ok(wasmparser::Chunk::Parsed { consumed, payload }) => {
                match payload {
                    Payload::FunctionSection(section) => functions = section.count(),
                    Payload::CodeSectionStart { .. } => has_code = true,
                    _ => {}
                }
                bytes = &bytes[consumed..];
            }
            Ok(_) => {
                return !bytes.is_empty()
                    || functions > 0 && !has_code
                    || has_code && parser.parse(bytes, true).is_err();
            }
            Err(_) => return false,
        }
    }
}

fn locate(bytes: &[u8], offset: usize) -> Location {
    let mut next = 0;
    let mut function = None;
    for payload in parser(FEATURES).parse_all(bytes).map_while(Result::ok) {
        match payload {
            Payload::ImportSection(imports) => {
                let imports = imports.into_imports().map_while(Result::ok);
                next = imports.filter(|import| matches!(import.ty, TypeRef::Func(_))).count() as u32;
            }
            Payload::CodeSectionEntry(body) => {
                if (body.range().start..=body.range().end).contains(&offset) {
                    let name = function_names(bytes).find(|&(index, _)| index == next);
                    function = Some((next, name.map(|(_, name)| name.into())));
                }
                next += 1;
            }
            _ => {}
        }
    }
    Location { offset, function }
}

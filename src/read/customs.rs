//! Looks into the custom sections of a module that need not be valid.

use wasmparser::{BinaryReader, Name, NameSectionReader, Parser, Payload};

/// The contents of the first section with this name.
pub(crate) fn custom_section<'a>(module: &'a [u8], name: &str) -> Option<&'a [u8]> {
    Parser::new(0).parse_all(module).map_while(Result::ok).find_map(|payload| match payload {
        Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}

/// The names of the functions by index, as far as they can be read.
pub(crate) fn function_names(module: &[u8]) -> impl Iterator<Item = (u32, &str)> {
    let section = BinaryReader::new(custom_section(module, "name").unwrap_or_default(), 0);
    let functions = NameSectionReader::new(section).map_while(Result::ok).find_map(|names| match names {
        Name::Function(functions) => Some(functions),
        _ => None,
    });
    functions.into_iter().flatten().map_while(Result::ok).map(|naming| (naming.index, naming.name))
}

//! Recognises what kind of file the input is.

use std::borrow::Cow;

use crate::{Error, Result, limits};

const MAGIC: &[u8] = b"\0asm";
const ARCHIVES: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "gzip"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"\xfd7zXZ", "xz"),
    (b"BZh", "bzip2"),
    (b"PK\x03\x04", "zip"),
];

/// The binary form of a module that is given in either form.
pub(crate) fn to_binary(input: &[u8]) -> Result<Cow<'_, [u8]>> {
    limits::check(input.len() as u64, limits::MODULE_BYTES, || "the input's size in bytes".into())?;
    if let Some((_, kind)) = ARCHIVES.iter().find(|(magic, _)| input.starts_with(magic)) {
        return Err(Error::Compressed(kind));
    }
    let is_binary = input.starts_with(MAGIC) || !input.is_empty() && MAGIC.starts_with(input);
    let binary = if is_binary { Cow::Borrowed(input) } else { Cow::Owned(assemble(input)?) };
    if wasmparser::Parser::is_component(&binary) {
        return Err(Error::Component);
    }
    Ok(binary)
}

fn assemble(input: &[u8]) -> Result<Vec<u8>> {
    let text = str::from_utf8(input).map_err(|_| Error::NotWasm)?.trim_start_matches('\u{feff}');
    match text.trim_start().chars().next() {
        None => Err(Error::Empty),
        Some('(' | ';') => wat::parse_str(text).map_err(|error| Error::Text(error.to_string())),
        Some(_) => Err(Error::NotWasm),
    }
}

//! What the tests share. The hosts here know the five exports and share no code with the crate.

pub mod case;
pub mod clang;
pub mod folder;
pub mod machine;
pub mod node;
pub mod probe;
pub mod program;
pub mod rig;
pub mod seeds;

use std::path::{Path, PathBuf};

use wasm_asyncify::Options;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// The files in `directory` that have this extension, sorted.
pub fn files(directory: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = entries.filter(|path| path.extension().is_some_and(|e| e == extension)).collect();
    files.sort();
    assert!(!files.is_empty(), "no .{extension} files in {}", directory.display());
    files
}

pub fn stem(path: &Path) -> String {
    path.file_stem().unwrap().to_string_lossy().into_owned()
}

#[track_caller]
pub fn rewritten(module: impl AsRef<[u8]>, options: &Options) -> Vec<u8> {
    wasm_asyncify::rewrite(module.as_ref(), options).unwrap().wasm
}

#[track_caller]
pub fn refusal(module: impl AsRef<[u8]>, options: &Options) -> String {
    wasm_asyncify::rewrite(module.as_ref(), options).map(|output| output.report).unwrap_err().to_string()
}

pub fn list(patterns: &[&str]) -> Vec<String> {
    patterns.iter().map(|pattern| pattern.to_string()).collect()
}

pub fn payloads(module: &[u8]) -> impl Iterator<Item = wasmparser::Payload<'_>> {
    wasmparser::Parser::new(0).parse_all(module).map(Result::unwrap)
}

pub fn custom_section<'a>(module: &'a [u8], name: &str) -> Option<&'a [u8]> {
    payloads(module).find_map(|payload| match payload {
        wasmparser::Payload::CustomSection(section) if section.name() == name => Some(section.data()),
        _ => None,
    })
}

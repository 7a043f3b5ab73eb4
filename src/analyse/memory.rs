//! Picks the memory that stacks are saved to.

use wasm_encoder::{MemArg, ValType};
use wasmparser::{ExternalKind, TypeRef};

use crate::read::Input;
use crate::{Error, Memory, Result, Warning, limits};

const MAX_PAGES: u64 = 1 << 16;

#[derive(Clone, Copy)]
pub(crate) struct Target {
    pub index: u32,
    pub is_64: bool,
    /// The initial size of the memory, if it is one that we add.
    pub added_pages: Option<u32>,
}

impl Target {
    pub(super) fn choose(
        input: &Input,
        module: &walrus::Module,
        choice: &Memory,
        warnings: &mut Vec<Warning>,
    ) -> Result<Target> {
        let existing =
            |index: u32| Target { index, is_64: input.memories[index as usize].memory64, added_pages: None };
        let added =
            |pages| Target { index: input.memories.len() as u32, is_64: false, added_pages: Some(pages) };
        Ok(match (choice, input.memories.len()) {
            (&Memory::Own { pages }, _) => {
                limits::check(pages.into(), MAX_PAGES, || "the own memory's size in pages".into())?;
                added(pages)
            }
            (Memory::Named(name), _) => existing(
                find(input, module, name)
                    .ok_or_else(|| Error::Options(format!("the module has no memory called {name:?}")))?,
            ),
            (Memory::Default, 0) => added(1),
            (Memory::Default, 1) => existing(0),
            // A guess could send the host's pointers into the wrong memory.
            (Memory::Default, _) => find(input, module, "memory").map(existing).unwrap_or_else(|| {
                warnings.push(Warning::AmbiguousMemory);
                added(1)
            }),
        })
    }

    pub fn pointer(self) -> ValType {
        if self.is_64 { ValType::I64 } else { ValType::I32 }
    }

    pub fn pointer_bytes(self) -> u32 {
        if self.is_64 { 8 } else { 4 }
    }

    /// An access to a frame, in which nothing is known to be more than 4-aligned.
    pub fn access(self, offset: u32) -> MemArg {
        MemArg { offset: offset.into(), align: 2, memory_index: self.index }
    }
}

fn find(input: &Input, module: &walrus::Module, name: &str) -> Option<u32> {
    let is_named = |export: &&wasmparser::Export| export.kind == ExternalKind::Memory && export.name == name;
    let imported = || {
        let mut imports = input.imports.iter().filter(|import| matches!(import.ty, TypeRef::Memory(_)));
        imports.position(|import| import.name == name)
    };
    let debug_named = || module.memories.iter().position(|memory| memory.name.as_deref() == Some(name));
    let numbered = || name.parse().ok().filter(|&index| index < input.memories.len());
    let exported = input.exports.iter().find(is_named).map(|export| export.index as usize);
    exported.or_else(imported).or_else(debug_named).or_else(numbered).map(|index| index as u32)
}

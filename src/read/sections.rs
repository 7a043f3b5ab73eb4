//! The input's sections and index spaces.
//!
//! The output is spliced from the input's own bytes, so it needs what walrus abstracts away: where
//! each section and body lies, and which types are the same type.

use std::ops::Range;

use wasm_encoder::ValType;
use wasmparser::{Export, FunctionBody, Import, MemoryType, Payload, ValidPayload, Validator};

use super::diagnose::{Unchecked, explain, parser};
use super::{FEATURES, Signature, Types};
use crate::abi::{self, Control};
use crate::{Error, Result, limits};

/// A module whose sections, though not yet its function bodies, are known to be valid.
pub(crate) struct Input<'a> {
    pub bytes: &'a [u8],
    pub sections: Vec<Section<'a>>,
    pub types: Types,
    pub imports: Vec<Import<'a>>,
    pub exports: Vec<Export<'a>>,
    /// The type of every function, imports first.
    pub functions: Vec<u32>,
    pub bodies: Vec<(Unchecked, FunctionBody<'a>)>,
    pub tables: Vec<wasm_encoder::TableType>,
    pub memories: Vec<MemoryType>,
    pub globals: Vec<wasm_encoder::GlobalType>,
    /// The type of every tag.
    pub tags: Vec<u32>,
    pub start: Option<u32>,
}

pub(crate) enum Section<'a> {
    Standard { id: u8, contents: Range<usize> },
    Custom(wasmparser::CustomSectionReader<'a>),
}

impl<'a> Input<'a> {
    pub fn read(bytes: &'a [u8]) -> Result<Self> {
        let input = Self::validate(bytes).map_err(|error| explain(bytes, &error))?;
        input.refuse_unsuitable()?;
        let locals = input.bodies.iter().map(|(_, body)| declared_locals(body)).sum();
        limits::check(locals, limits::MODULE_LOCALS, || "the module's number of locals".into())?;
        Ok(input)
    }

    fn validate(bytes: &'a [u8]) -> wasmparser::Result<Self> {
        let mut validator = Validator::new_with_features(FEATURES);
        let mut input = Input {
            bytes,
            sections: Vec::new(),
            types: Types::default(),
            imports: Vec::new(),
            exports: Vec::new(),
            functions: Vec::new(),
            bodies: Vec::new(),
            tables: Vec::new(),
            memories: Vec::new(),
            globals: Vec::new(),
            tags: Vec::new(),
            start: None,
        };
        for payload in parser(FEATURES).parse_all(bytes) {
            let payload = payload?;
            match validator.payload(&payload)? {
                ValidPayload::Func(function, body) => input.bodies.push((function, body)),
                ValidPayload::End(checked) => input.take_index_spaces(checked.as_ref()),
                _ => {}
            }
            match payload {
                Payload::CustomSection(section) => {
                    input.sections.push(Section::Custom(section));
                    continue;
                }
                Payload::ImportSection(ref section) => {
                    input.imports = section.clone().into_imports().collect::<Result<_, _>>()?;
                }
                Payload::StartSection { func, .. } => input.start = Some(func),
                Payload::ExportSection(ref section) => {
                    input.exports = section.clone().into_iter().collect::<Result<_, _>>()?;
                }
                _ => {}
            }
            let section = payload.as_section();
            input.sections.extend(section.map(|(id, contents)| Section::Standard { id, contents }));
        }
        Ok(input)
    }

    fn take_index_spaces(&mut self, checked: wasmparser::types::TypesRef) {
        let types = Types::new(checked);
        self.functions =
            (0..checked.function_count()).map(|i| types.index(checked.core_function_at(i))).collect();
        self.tags = (0..checked.tag_count()).map(|i| types.index(checked.tag_at(i))).collect();
        self.memories = (0..checked.memory_count()).map(|i| checked.memory_at(i)).collect();
        self.tables = (0..checked.table_count()).map(|i| types.table(checked.table_at(i))).collect();
        self.globals = (0..checked.global_count()).map(|i| types.global(checked.global_at(i))).collect();
        self.types = types;
    }

    fn refuse_unsuitable(&self) -> Result<()> {
        if self.custom("linking").is_some() {
            return Err(Error::Relocatable);
        }
        let is_control = |name| Control::ALL.iter().any(|control| control.export() == name);
        let mut ours = self.exports.iter().filter(|export| export.name.starts_with(abi::EXPORT_PREFIX));
        if let Some(export) = ours.find(|export| is_control(export.name)) {
            return Err(Error::AlreadyRewritten(format!("the export {:?}", export.name)));
        }
        if self.custom(abi::SECTION).is_some() {
            return Err(Error::AlreadyRewritten(format!("the custom section {:?}", abi::SECTION)));
        }
        Ok(())
    }

    pub fn custom(&self, name: &str) -> Option<&wasmparser::CustomSectionReader<'a>> {
        self.sections.iter().find_map(|section| match section {
            Section::Custom(custom) if custom.name() == name => Some(custom),
            _ => None,
        })
    }

    /// The imports that are functions, in the order of their indices.
    pub fn function_imports(&self) -> impl Iterator<Item = &Import<'a>> {
        self.imports.iter().filter(|import| matches!(import.ty, wasmparser::TypeRef::Func(_)))
    }

    pub fn imported_functions(&self) -> u32 {
        (self.functions.len() - self.bodies.len()) as u32
    }

    pub fn defined_functions(&self) -> Range<u32> {
        self.imported_functions()..self.functions.len() as u32
    }

    pub fn body(&self, function: u32) -> &(Unchecked, FunctionBody<'a>) {
        &self.bodies[(function - self.imported_functions()) as usize]
    }

    pub fn signature(&self, function: u32) -> &Signature {
        self.types.signature(self.functions[function as usize])
    }

    /// The type of an address in the first memory, which is a C program's own.
    pub fn pointer(&self) -> ValType {
        if self.memories.first().is_some_and(|memory| memory.memory64) { ValType::I64 } else { ValType::I32 }
    }

    /// The type of an index into `table`.
    pub fn table_index(&self, table: u32) -> ValType {
        self.tables[table as usize].index_type()
    }
}

/// A malformed declaration counts for nothing here, and is reported when the body is validated.
fn declared_locals(body: &FunctionBody) -> u64 {
    let groups = body.get_locals_reader().into_iter().flatten().map_while(Result::ok);
    groups.map(|(count, _)| u64::from(count)).sum::<u64>().min(limits::FUNCTION_LOCALS)
}

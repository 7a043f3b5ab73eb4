//! The standard sections other than the code: the input's, renumbered, then what we add.

use wasm_encoder::reencode::{self, Reencode};
use wasm_encoder::{self as out, ConstExpr, Encode, GlobalType, SectionId, ValType};
use wasmparser::{BinaryReader, ExternalKind, SectionLimited};

use super::link::{AddedType, Linked, variable};
use crate::layout::{Fixed, Layout};
use crate::{Context, Globals, Result, abi};

/// Renumbers what constant expressions and element segments refer to.
struct Renumber<'a>(&'a Layout);

impl Reencode for Renumber<'_> {
    type Error = std::convert::Infallible;

    fn function_index(&mut self, function: u32) -> Result<u32, reencode::Error> {
        Ok(self.0.reference(function))
    }

    fn global_index(&mut self, global: u32) -> Result<u32, reencode::Error> {
        Ok(self.0.global(global))
    }
}

/// Appends the section `id` to `module`. `contents` are those of the input's section, if it has one.
pub(super) fn write(
    context: &Context,
    linked: &Linked,
    id: SectionId,
    contents: Option<&[u8]>,
    module: &mut Vec<u8>,
) -> Result<()> {
    let Context { input, analysis, layout, .. } = context;
    let mut renumber = Renumber(layout);
    // A missing section reads as one with no entries.
    let reader = BinaryReader::new(contents.unwrap_or(&[0]), 0);
    let mut append = |section: &dyn Encode, is_empty: bool| {
        if !is_empty {
            module.push(id.into());
            section.encode(module);
        }
    };
    match id {
        SectionId::Type => {
            let mut types = out::TypeSection::new();
            renumber.parse_type_section(&mut types, SectionLimited::new(reader)?)?;
            linked.types.iter().for_each(|ty| match ty {
                AddedType::Function(ty) => types.ty().function(ty.params.clone(), ty.results.clone()),
                AddedType::EmptyStruct => types.ty().struct_([]),
                AddedType::ByteArray => types.ty().array(&out::StorageType::I8, false),
            });
            append(&types, false);
        }
        SectionId::Import => {
            let imports = imports(context)?;
            append(&imports, imports.is_empty());
        }
        SectionId::Function => {
            let mut functions = out::FunctionSection::new();
            linked.functions.iter().for_each(|function| _ = functions.function(function.ty));
            append(&functions, false);
        }
        SectionId::Table => {
            let mut tables = out::TableSection::new();
            renumber.parse_table_section(&mut tables, SectionLimited::new(reader)?)?;
            linked.tables.iter().for_each(|table| _ = tables.table(table.definition));
            append(&tables, tables.is_empty());
        }
        SectionId::Memory => {
            let mut memories = out::MemorySection::new();
            renumber.parse_memory_section(&mut memories, SectionLimited::new(reader)?)?;
            if let Some(pages) = analysis.memory.added_pages {
                let minimum = pages.into();
                memories.memory(out::MemoryType {
                    minimum,
                    maximum: None,
                    memory64: false,
                    shared: false,
                    page_size_log2: None,
                });
            }
            append(&memories, memories.is_empty());
        }
        SectionId::Tag => {
            let mut tags = out::TagSection::new();
            renumber.parse_tag_section(&mut tags, SectionLimited::new(reader)?)?;
            if let Some(func_type_idx) = linked.tag {
                tags.tag(out::TagType { kind: out::TagKind::Exception, func_type_idx });
            }
            append(&tags, tags.is_empty());
        }
        SectionId::Global => {
            let globals = globals(context, linked, SectionLimited::new(reader)?)?;
            append(&globals, globals.is_empty());
        }
        SectionId::Export => {
            let mut exports = out::ExportSection::new();
            for export in &input.exports {
                let index = match export.kind {
                    ExternalKind::Func => linked.entry(layout, export.index),
                    ExternalKind::Global => layout.global(export.index),
                    _ => export.index,
                };
                exports.export(export.name, export.kind.into(), index);
            }
            linked.exports.iter().for_each(|(name, kind, index)| _ = exports.export(name, *kind, *index));
            append(&exports, false);
        }
        SectionId::Start => {
            let function_index = input.start.map_or(0, |function| linked.entry(layout, function));
            append(&out::StartSection { function_index }, input.start.is_none());
        }
        SectionId::Element => {
            let mut elements = out::ElementSection::new();
            renumber.parse_element_section(&mut elements, SectionLimited::new(reader)?)?;
            if !linked.declared.is_empty() {
                elements.declared(out::Elements::Functions(linked.declared.as_slice().into()));
            }
            if let Some((table, functions)) = &linked.function_table {
                elements.active(
                    Some(*table),
                    &ConstExpr::i32_const(0),
                    out::Elements::Functions(functions.into()),
                );
            }
            append(&elements, elements.is_empty());
        }
        SectionId::Data if !context.keeps_indices => {
            let mut data = out::DataSection::new();
            renumber.parse_data_section(&mut data, SectionLimited::new(reader)?)?;
            append(&data, contents.is_none());
        }
        _ => append(&contents.unwrap_or_default(), contents.is_none()),
    }
    Ok(())
}

fn imports(context: &Context) -> Result<out::ImportSection> {
    let mut imports = out::ImportSection::new();
    let shares_state = context.options.globals == Globals::Imported;
    let mut roles = context.analysis.roles.iter();
    for import in &context.input.imports {
        let role = matches!(import.ty, wasmparser::TypeRef::Func(_)).then(|| roles.next()).flatten();
        if !role.is_some_and(|role| role.is_provided()) {
            imports.import(import.module, import.name, Renumber(&context.layout).entity_type(import.ty)?);
        }
    }
    if shares_state {
        imports.import(abi::GLOBALS_MODULE, abi::STATE_GLOBAL, fixed(context, Fixed::State).0);
        imports.import(abi::GLOBALS_MODULE, abi::DATA_GLOBAL, fixed(context, Fixed::Data).0);
    }
    Ok(imports)
}

fn globals(
    context: &Context,
    linked: &Linked,
    original: wasmparser::GlobalSectionReader,
) -> Result<out::GlobalSection> {
    let layout = &context.layout;
    let mut globals = out::GlobalSection::new();
    let mut original = original.into_iter();
    for global in original.by_ref().take(layout.defined_before_added()) {
        Renumber(layout).parse_global(&mut globals, global?)?;
    }
    for &global in &layout.added_globals {
        let (ty, value) = fixed(context, global);
        globals.global(ty, &value);
    }
    for global in original {
        Renumber(layout).parse_global(&mut globals, global?)?;
    }
    for (ty, value) in linked.globals.iter().map(|global| &global.definition) {
        globals.global(*ty, value);
    }
    Ok(globals)
}

fn fixed(context: &Context, global: Fixed) -> (GlobalType, ConstExpr) {
    variable(match global {
        Fixed::State | Fixed::GuardDepth | Fixed::JumpValue => ValType::I32,
        Fixed::JumpBuffer => context.input.pointer(),
        Fixed::Data => context.analysis.memory.pointer(),
        Fixed::Counter | Fixed::Activations => ValType::I64,
    })
}

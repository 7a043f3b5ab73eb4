//! The hand-written runtime, assembled and taken apart into pieces that can be linked by name.

use rustc_hash::FxHashMap;
use wasm_encoder::reencode::{self, Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, Encode, GlobalType, TableType};
use wasmparser::{FunctionBody, KnownCustom, Name, Operator, Payload};

use super::Definition;
use crate::ir::{Code, Helper, Symbol};
use crate::layout::Fixed;
use crate::read::Signature;
use crate::{Context, Error, Result};

pub(crate) fn assemble(text: &str) -> Result<Vec<u8>> {
    wat::parse_str(text).map_err(|error| Error::Internal(format!("the runtime does not assemble: {error}")))
}

#[derive(Default)]
pub(crate) struct Library<'a> {
    types: Vec<Signature>,
    functions: Space<(u32, Option<FunctionBody<'a>>)>,
    /// The first three are the imports that stand for the state, the data and the stack pointer.
    globals: Space<Option<(GlobalType, ConstExpr)>>,
    tables: Space<TableType>,
    exports: Vec<&'a str>,
}

/// An index space, in which everything has a name.
struct Space<T> {
    items: Vec<T>,
    names: Vec<String>,
    by_name: FxHashMap<String, usize>,
}

/// A global or a table that is added to the module.
pub(crate) struct Item<T> {
    pub name: String,
    pub definition: T,
    /// What it holds outlasts a suspension, and so belongs in a snapshot.
    pub is_state: bool,
}

impl<T> Item<T> {
    pub fn scratch(name: &str, definition: T) -> Item<T> {
        Item { name: name.into(), definition, is_state: false }
    }
}

impl<T> Default for Space<T> {
    fn default() -> Self {
        Space { items: Vec::new(), names: Vec::new(), by_name: FxHashMap::default() }
    }
}

impl<T> Space<T> {
    fn name_all(&mut self, names: wasmparser::NameMap) -> Result<()> {
        self.names = names.into_iter().map(|naming| Ok(naming?.name.to_owned())).collect::<Result<_>>()?;
        self.by_name = self.names.iter().cloned().zip(0..).collect();
        Ok(())
    }

    fn name(&self, index: u32) -> String {
        self.names[index as usize].clone()
    }

    fn get(&self, name: &str) -> Result<&T> {
        self.by_name.get(name).map(|&index| &self.items[index]).ok_or_else(|| missing(name))
    }
}

fn missing(name: &str) -> Error {
    Error::Internal(format!("the runtime does not define {name}"))
}

impl<'a> Library<'a> {
    pub fn read(binary: &'a [u8]) -> Result<Library<'a>> {
        let mut library = Library::default();
        let mut defined = 0;
        let mut same = RoundtripReencoder;
        for payload in wasmparser::Parser::new(0).parse_all(binary) {
            match payload? {
                Payload::TypeSection(types) => {
                    for ty in types.into_iter_err_on_gc_types() {
                        let ty = same.func_type(ty?)?;
                        library.types.push(Signature::new(ty.params(), ty.results()));
                    }
                }
                Payload::ImportSection(imports) => {
                    library.globals.items.resize(imports.count() as usize, None)
                }
                Payload::FunctionSection(types) => {
                    library.functions.items =
                        types.into_iter().map(|ty| Ok((ty?, None))).collect::<Result<_>>()?;
                }
                Payload::TableSection(tables) => {
                    for table in tables {
                        library.tables.items.push(same.table_type(table?.ty)?);
                    }
                }
                Payload::GlobalSection(globals) => {
                    for global in globals {
                        let global = global?;
                        library
                            .globals
                            .items
                            .push(Some((same.global_type(global.ty)?, same.const_expr(global.init_expr)?)));
                    }
                }
                Payload::ExportSection(exports) => {
                    library.exports =
                        exports.into_iter().map(|export| Ok(export?.name)).collect::<Result<_>>()?;
                }
                Payload::CodeSectionEntry(body) => {
                    library.functions.items[defined].1 = Some(body);
                    defined += 1;
                }
                Payload::CustomSection(section) => library.read_names(&section)?,
                _ => {}
            }
        }
        Ok(library)
    }

    fn read_names(&mut self, section: &wasmparser::CustomSectionReader) -> Result<()> {
        let KnownCustom::Name(subsections) = section.as_known() else { return Ok(()) };
        subsections.into_iter().try_for_each(|subsection| match subsection? {
            Name::Function(names) => self.functions.name_all(names),
            Name::Global(names) => self.globals.name_all(names),
            Name::Table(names) => self.tables.name_all(names),
            _ => Ok(()),
        })
    }

    pub fn global(&self, name: &str) -> Result<Item<(GlobalType, ConstExpr)>> {
        Ok(self.item(name, self.globals.get(name)?.clone().ok_or_else(|| missing(name))?))
    }

    pub fn table(&self, name: &str) -> Result<Item<TableType>> {
        Ok(self.item(name, *self.tables.get(name)?))
    }

    fn item<T>(&self, name: &str, definition: T) -> Item<T> {
        Item { name: name.into(), definition, is_state: self.exports.contains(&name) }
    }

    pub(super) fn function(&self, context: &Context, name: &str) -> Result<Definition> {
        let (ty, Some(body)) = self.functions.get(name)? else { return Err(missing(name)) };
        let mut locals = Vec::new();
        for group in body.get_locals_reader()? {
            let (count, ty) = group?;
            locals.extend(std::iter::repeat_n(RoundtripReencoder.val_type(ty)?, count as usize));
        }
        let mut code = Code::with_locals(&locals);
        for operator in body.get_operators_reader()? {
            self.relocate(context, operator?, &mut code)?;
        }
        Ok(Definition::new(name, self.types[*ty as usize].clone(), code))
    }

    fn relocate(&self, context: &Context, operator: Operator, code: &mut Code) -> Result<()> {
        let function = |index| Helper::Runtime(self.functions.name(index));
        let table = |index| Symbol::Table(self.tables.name(index));
        let fixed = |index| match index {
            0 => context.layout.fixed(Fixed::State),
            1 => context.layout.fixed(Fixed::Data),
            _ => context.stack_pointer().map_or(0, |(global, _)| global),
        };
        let global = |index| Symbol::Global(self.globals.name(index));
        match operator {
            Operator::Nop => {}
            Operator::Call { function_index } => _ = code.call(function(function_index)),
            Operator::RefFunc { function_index } => {
                code.symbolic(
                    |sink, index| sink.ref_func(index),
                    Symbol::FunctionReference(function(function_index)),
                );
            }
            Operator::CallIndirect { type_index, table_index } => {
                code.bytes.push(crate::ir::opcode::CALL_INDIRECT);
                code.hole(Symbol::Type(self.types[type_index as usize].clone()));
                code.hole(table(table_index));
            }
            Operator::GlobalGet { global_index: index @ 0..3 } => _ = code.sink().global_get(fixed(index)),
            Operator::GlobalSet { global_index: index @ 0..3 } => _ = code.sink().global_set(fixed(index)),
            Operator::GlobalGet { global_index } => {
                _ = code.symbolic(|sink, index| sink.global_get(index), global(global_index))
            }
            Operator::GlobalSet { global_index } => {
                _ = code.symbolic(|sink, index| sink.global_set(index), global(global_index))
            }
            Operator::TableGet { table: index } => {
                _ = code.symbolic(|sink, index| sink.table_get(index), table(index))
            }
            Operator::TableSet { table: index } => {
                _ = code.symbolic(|sink, index| sink.table_set(index), table(index))
            }
            Operator::TableGrow { table: index } => {
                _ = code.symbolic(|sink, index| sink.table_grow(index), table(index))
            }
            Operator::TableFill { table: index } => {
                _ = code.symbolic(|sink, index| sink.table_fill(index), table(index))
            }
            other => InMemory(context.analysis.memory.index).instruction(other)?.encode(&mut code.bytes),
        }
        Ok(())
    }
}

/// Points every access at one memory.
struct InMemory(u32);

impl Reencode for InMemory {
    type Error = std::convert::Infallible;

    fn memory_index(&mut self, _: u32) -> Result<u32, reencode::Error> {
        Ok(self.0)
    }
}

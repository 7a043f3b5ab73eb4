//! Gives an index to everything that the rewritten code asks for, and fills the holes.
//!
//! Indices go out in the order of the functions, so the output does not depend on the threads.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use wasm_encoder::{ConstExpr, Encode, ExportKind, GlobalType, RefType, TableType, ValType};

use crate::abi::{self, Control};
use crate::description::State;
use crate::ir::{Callee, Code, Helper, Segment, Symbol};
use crate::layout::{Fixed, Layout};
use crate::read::{Input, Signature};
use crate::rewrite::Rewritten;
use crate::runtime::{self, Definition, Item, Library, Needs, Type};
use crate::{Context, Error, Globals, Result};

/// Everything that the output has in place of, or on top of, the input.
#[derive(Default)]
pub(crate) struct Linked {
    pub types: Vec<AddedType>,
    /// Every defined function of the output, in order.
    pub functions: Vec<Function>,
    pub tables: Vec<Item<TableType>>,
    pub globals: Vec<Item<(GlobalType, ConstExpr)>>,
    /// The type of the added tag.
    pub tag: Option<u32>,
    /// Added functions whose references are taken.
    pub declared: Vec<u32>,
    pub exports: Vec<(String, ExportKind, u32)>,
    /// The functions that the host enters through another.
    entries: FxHashMap<u32, u32>,
    /// For snapshots: the globals that note dropped segments, a table and its functions, and the rest.
    pub dropped: Vec<(Segment, u32)>,
    pub function_table: Option<(u32, Vec<u32>)>,
    pub state: Option<State>,
}

impl Linked {
    /// The function that the host calls for `function` of the input.
    pub fn entry(&self, layout: &Layout, function: u32) -> u32 {
        self.entries.get(&function).copied().unwrap_or(layout.function(function))
    }
}

pub(crate) enum AddedType {
    Function(Signature),
    EmptyStruct,
    ByteArray,
}

pub(crate) struct Function {
    pub index: u32,
    pub ty: u32,
    /// Only added functions have one here.
    pub name: Option<String>,
    /// The function of the input that its code comes from.
    pub original: Option<u32>,
    /// Without holes. `None` if the input's bytes will do.
    pub code: Option<Code>,
}

impl Function {
    pub fn bytes<'a>(&'a self, input: &Input<'a>) -> &'a [u8] {
        self.code.as_ref().map_or_else(|| input.body(self.index).1.as_bytes(), |code| &code.bytes)
    }
}

pub(crate) fn link(context: &Context, needs: &Needs, mut rewritten: Vec<Rewritten>) -> Result<Linked> {
    let runtime = needs.assemble(context)?;
    let mut linker = Linker {
        context,
        library: Library::read(&runtime)?,
        linked: Linked::default(),
        indices: FxHashMap::default(),
        pending: VecDeque::new(),
        next_function: context.layout.function_count,
    };
    let indexed = (context.input.imported_functions()..).zip(&mut rewritten);
    let resumers: Vec<_> =
        indexed.filter_map(|(original, function)| Some((original, function.resumer.take()?))).collect();
    for &(original, _) in &resumers {
        linker.indices.insert(Symbol::Function(Helper::Resumer(original)), linker.next_function);
        linker.next_function += 1;
    }
    linker.add_exports(needs)?;
    linker.add_entries()?;
    for import in 0..context.input.imported_functions() {
        if let Some(definition) = runtime::provided(context, import) {
            linker.define(context.layout.function(import), definition)?;
        }
    }

    let (input, tail_calls) = (context.input, &context.analysis.tail_calls);
    let mut codes = rewritten.into_iter().map(|function| function.code);
    for (index, code) in input.defined_functions().zip(&mut codes) {
        let code = code.map(|code| linker.fill(code)).transpose()?;
        linker.linked.functions.push(Function {
            index,
            ty: input.body(index).0.ty,
            name: None,
            original: Some(index),
            code,
        });
    }
    for ((&callee, &index), code) in tail_calls.thunks.iter().zip(codes.flatten()) {
        let ty = match callee {
            Callee::Direct(function) => Type::Existing(input.functions[function as usize]),
            _ => Type::Like(context.call_signature(callee)),
        };
        linker.define(index, Definition { name: "tail_call".into(), ty, code })?;
    }
    linker
        .linked
        .declared
        .extend(tail_calls.wrapped.iter().map(|&function| context.layout.reference(function)));

    for (index, (original, code)) in (context.layout.function_count..).zip(resumers) {
        let name = format!("resume.{}", context.name(original).map_or(original.to_string(), String::from));
        let (ty, code) = (input.body(original).0.ty, Some(linker.fill(code)?));
        linker.linked.functions.push(Function {
            index,
            ty,
            name: Some(name),
            original: Some(original),
            code,
        });
    }
    while let Some((index, helper)) = linker.pending.pop_front() {
        linker.define(index, Definition::of(&helper, context, needs, &linker.library)?)?;
    }
    if context.exposes_state() {
        linker.expose_state()?;
    }
    Ok(linker.linked)
}

pub(super) struct Linker<'a> {
    pub context: &'a Context<'a>,
    library: Library<'a>,
    pub linked: Linked,
    indices: FxHashMap<Symbol, u32>,
    /// Helpers that have an index and no code yet.
    pending: VecDeque<(u32, Helper)>,
    next_function: u32,
}

impl Linker<'_> {
    fn add_exports(&mut self, needs: &Needs) -> Result<()> {
        let Context { analysis, layout, options, .. } = self.context;
        for control in Control::ALL {
            let index = self.resolve(&Symbol::Function(runtime::control(control)))?;
            self.export(&control.export(), ExportKind::Func, index)?;
        }
        if !needs.kept.is_empty() {
            let index = self.resolve(&Symbol::Function(Helper::Runtime("release".into())))?;
            self.export(abi::RELEASE, ExportKind::Func, index)?;
        }
        if self.context.exports_memory() {
            self.export(abi::MEMORY, ExportKind::Memory, analysis.memory.index)?;
        }
        if options.globals == Globals::Exported {
            self.export(abi::STATE_GLOBAL, ExportKind::Global, layout.fixed(Fixed::State))?;
            self.export(abi::DATA_GLOBAL, ExportKind::Global, layout.fixed(Fixed::Data))?;
        }
        if options.preempt {
            let table = self.resolve(&Symbol::Table("pause".into()))?;
            self.export(abi::PAUSE_TABLE, ExportKind::Table, table)?;
            self.export(abi::COUNTER, ExportKind::Global, layout.fixed(Fixed::Counter))?;
        }
        Ok(())
    }

    pub(super) fn export(&mut self, name: &str, kind: ExportKind, index: u32) -> Result<()> {
        if self.context.input.exports.iter().any(|export| export.name == name) {
            return Err(Error::Options(format!("the module already has an export called {name:?}")));
        }
        self.linked.exports.push((name.into(), kind, index));
        Ok(())
    }

    /// Puts an entry in front of each export, and the start function, that a jump might leave.
    fn add_entries(&mut self) -> Result<()> {
        let Context { input, analysis, .. } = self.context;
        let exports = input.exports.iter().filter(|export| export.kind == wasmparser::ExternalKind::Func);
        for function in exports.map(|export| export.index).chain(input.start) {
            if analysis.jumps.contains(&Callee::Direct(function)) {
                let entry = self.resolve(&Symbol::Function(Helper::Entry(function)))?;
                self.linked.entries.insert(function, entry);
            }
        }
        Ok(())
    }

    /// Adds a function that asks for no helper, once all helpers are defined.
    pub(super) fn add_function(&mut self, definition: Definition) -> Result<u32> {
        self.next_function += 1;
        self.define(self.next_function - 1, definition)?;
        Ok(self.next_function - 1)
    }

    fn define(&mut self, index: u32, definition: Definition) -> Result<()> {
        let ty = match definition.ty {
            Type::Existing(ty) => ty,
            Type::Like(signature) => self.resolve(&Symbol::Type(signature))?,
        };
        let code = Some(self.fill(definition.code)?);
        self.linked.functions.push(Function { index, ty, name: Some(definition.name), original: None, code });
        Ok(())
    }

    fn fill(&mut self, mut code: Code) -> Result<Code> {
        let mut bytes = Vec::with_capacity(code.bytes.len() + 3 * code.holes.len());
        let mut origins = code.origins.iter_mut().map(|(position, _)| position).peekable();
        let mut hints = code.hints.iter_mut().map(|(position, _)| position).peekable();
        let mut copied = 0;
        let holes = code.holes.drain(..).map(|(position, symbol)| (position, Some(symbol)));
        for (end, symbol) in holes.chain([(code.bytes.len() as u32, None)]) {
            // An instruction that starts where a hole is comes after it.
            let shift = (bytes.len() - copied) as u32;
            while let Some(position) =
                origins.next_if(|at| **at < end).or_else(|| hints.next_if(|at| **at < end))
            {
                *position += shift;
            }
            bytes.extend_from_slice(&code.bytes[copied..end as usize]);
            copied = end as usize;
            match symbol {
                Some(Symbol::BlockType(signature)) => {
                    i64::from(self.resolve(&Symbol::Type(signature))?).encode(&mut bytes)
                }
                Some(symbol) => self.resolve(&symbol)?.encode(&mut bytes),
                None => {}
            }
        }
        Ok(Code { bytes, ..code })
    }

    fn resolve(&mut self, symbol: &Symbol) -> Result<u32> {
        if let Some(&index) = self.indices.get(symbol) {
            return Ok(index);
        }
        let index = self.allocate(symbol)?;
        self.indices.insert(symbol.clone(), index);
        Ok(index)
    }

    fn allocate(&mut self, symbol: &Symbol) -> Result<u32> {
        let input = self.context.input;
        Ok(match symbol {
            &Symbol::Function(Helper::Resumer(unsplit)) => unsplit,
            Symbol::Function(helper) => {
                self.pending.push_back((self.next_function, helper.clone()));
                self.next_function += 1;
                self.next_function - 1
            }
            Symbol::FunctionReference(helper) => {
                let index = self.resolve(&Symbol::Function(helper.clone()))?;
                self.linked.declared.push(index);
                index
            }
            Symbol::Global(name) => self.add_global(self.library.global(name)?),
            &Symbol::PlaceholderGlobal(heap_type) => {
                let ty = ValType::Ref(RefType { nullable: true, heap_type });
                self.add_global(Item::scratch("placeholder", variable(ty)))
            }
            &Symbol::Stash(ty, index) => {
                self.add_global(Item::scratch(&format!("stash_{ty:?}_{index}").to_lowercase(), variable(ty)))
            }
            &Symbol::Dropped(segment) => {
                // A snapshot has a word of its own kind for it.
                let global = self.add_global(Item::scratch("dropped", variable(ValType::I32)));
                self.linked.dropped.push((segment, global));
                global
            }
            Symbol::Table(name) if name == runtime::GUEST_TABLE => 0,
            Symbol::Table(name) => self.add_table(self.library.table(name)?),
            Symbol::Tag => {
                self.linked.tag = Some(self.resolve(&Symbol::Type(Signature::default()))?);
                input.tags.len() as u32
            }
            Symbol::EmptyStruct => self.add_type(AddedType::EmptyStruct),
            Symbol::ByteArray => self.add_type(AddedType::ByteArray),
            Symbol::Type(signature) | Symbol::BlockType(signature) => match input.types.find(signature) {
                Some(index) => index,
                None => self.add_type(AddedType::Function(signature.clone())),
            },
        })
    }

    fn add_global(&mut self, global: Item<(GlobalType, ConstExpr)>) -> u32 {
        self.linked.globals.push(global);
        self.context.layout.global_count(self.context.input) + self.linked.globals.len() as u32 - 1
    }

    pub(super) fn add_table(&mut self, table: Item<TableType>) -> u32 {
        self.linked.tables.push(table);
        (self.context.input.tables.len() + self.linked.tables.len() - 1) as u32
    }

    fn add_type(&mut self, ty: AddedType) -> u32 {
        self.linked.types.push(ty);
        self.context.input.types.count() + self.linked.types.len() as u32 - 1
    }
}

/// A mutable global that starts as zero or null.
pub(super) fn variable(val_type: ValType) -> (GlobalType, ConstExpr) {
    let value = match val_type {
        ValType::I32 => ConstExpr::i32_const(0),
        ValType::I64 => ConstExpr::i64_const(0),
        ValType::F32 => ConstExpr::f32_const(0.0.into()),
        ValType::F64 => ConstExpr::f64_const(0.0.into()),
        ValType::V128 => ConstExpr::v128_const(0),
        ValType::Ref(ty) => ConstExpr::ref_null(ty.heap_type),
    };
    (GlobalType { val_type, mutable: true, shared: false }, value)
}

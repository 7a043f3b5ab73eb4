//! Which functions an indirect call can reach.
//!
//! Calls fall into classes by table and signature. A table that only element segments fill holds
//! just their functions. Any other table, and any reference, may hold every function whose
//! reference exists. If references can cross the module's boundary, it may hold anything.

use std::collections::BTreeMap;

use walrus::{ConstExpr, ConstOp, ElementItems, ElementKind, GlobalKind};
use wasm_encoder::{AbstractHeapType, HeapType, ValType};
use wasmparser::{ExternalKind, TypeRef};

use super::scan::{Summary, sort_unique};
use crate::ir::Callee;
use crate::read::Input;

/// The possible targets of the indirect calls that have one [`Callee`].
#[derive(Default)]
pub(crate) struct Class {
    pub members: Vec<u32>,
    /// It may also reach a function from outside the module.
    pub is_open: bool,
}

pub(crate) struct Table {
    /// The module's own code may replace an entry.
    pub is_overwritten: bool,
    /// The slots that element segments fill with the module's functions.
    pub own_slots: Vec<Slots>,
    /// The functions that it starts with, or `None` if it can come to hold others.
    contents: Option<Vec<u32>>,
    is_shared: bool,
}

impl Table {
    pub fn may_change(&self) -> bool {
        self.is_shared || self.contents.is_none()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Slots {
    /// The global that the start is relative to.
    pub base: Option<u32>,
    pub start: i64,
    pub count: u32,
}

pub(super) fn tables(input: &Input, module: &walrus::Module, summaries: &[Summary]) -> Vec<Table> {
    let mut tables: Vec<_> = (module.tables.iter())
        .map(|table| Table {
            is_overwritten: false,
            own_slots: Vec::new(),
            contents: constant_functions(table.init.as_slice()),
            is_shared: table.import.is_some(),
        })
        .collect();
    for export in input.exports.iter().filter(|export| export.kind == ExternalKind::Table) {
        tables[export.index as usize].is_shared = true;
    }
    for segment in module.elements.iter() {
        let ElementKind::Active { table, offset } = &segment.kind else { continue };
        let table = &mut tables[table.index()];
        let (functions, count) = match &segment.items {
            ElementItems::Functions(functions) => (Some(indices(functions)), functions.len()),
            ElementItems::Expressions(_, items) => (constant_functions(items), items.len()),
        };
        if functions.as_ref().is_some_and(|functions| functions.len() == count) {
            table.own_slots.extend(slots(offset, count as u32));
        }
        match (&mut table.contents, functions) {
            (Some(contents), Some(functions)) => contents.extend(functions),
            (contents, _) => *contents = None,
        }
    }
    for &(table, overwrites) in summaries.iter().flat_map(|summary| &summary.written_tables) {
        tables[table as usize].contents = None;
        tables[table as usize].is_overwritten |= overwrites;
    }
    tables
}

pub(super) fn classes(
    input: &Input,
    mut referenced: Vec<u32>,
    summaries: &[Summary],
    tables: &[Table],
    closed: bool,
) -> BTreeMap<Callee, Class> {
    let references_cross = references_cross_boundary(input);

    if references_cross {
        let exports = input.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        referenced.extend(exports.map(|export| export.index));
    }
    sort_unique(&mut referenced);

    let mut classes = BTreeMap::new();
    for &callee in summaries.iter().flat_map(|summary| &summary.calls) {
        let is_open = match callee {
            Callee::Table { table, .. } => {
                let table = &tables[table as usize];
                table.is_shared || table.contents.is_none() && references_cross
            }
            Callee::Reference { .. } => references_cross,
            Callee::Direct(_) | Callee::Pause => continue,
        };
        classes.entry(callee).or_insert(Class { members: Vec::new(), is_open: is_open && !closed });
    }

    let mut enrol = |functions: &[u32], callee: &dyn Fn(u32) -> Callee| {
        for &function in functions {
            for ty in input.types.ancestors(input.functions[function as usize]) {
                classes.entry(callee(ty)).and_modify(|class| class.members.push(function));
            }
        }
    };
    enrol(&referenced, &|ty| Callee::Reference { ty });
    for (index, table) in (0..).zip(tables) {
        let contents = table.contents.as_deref().filter(|_| !table.is_shared);
        enrol(contents.unwrap_or(&referenced), &|ty| Callee::Table { table: index, ty });
    }
    classes.values_mut().for_each(|class| sort_unique(&mut class.members));
    classes
}

/// Whether a function reference can get in or out: by itself, or inside an object or exception.
fn references_cross_boundary(input: &Input) -> bool {
    let types = &input.types;
    let has_objects = types.has_objects();
    let may_carry = |ty: &ValType| match ty {
        ValType::Ref(reference) => match reference.heap_type {
            HeapType::Abstract { ty: AbstractHeapType::Extern, .. } => has_objects,
            _ => true,
        },
        _ => false,
    };
    let in_signature = |ty: u32| {
        let signature = types.signature(ty);
        signature.params.iter().chain(&signature.results).any(may_carry)
    };
    let carries = |kind, index: usize| match kind {
        ExternalKind::Func | ExternalKind::FuncExact => in_signature(input.functions[index]),
        ExternalKind::Tag => in_signature(input.tags[index]),
        ExternalKind::Table => may_carry(&ValType::Ref(input.tables[index].element_type)),
        ExternalKind::Global => may_carry(&input.globals[index].val_type),
        ExternalKind::Memory => false,
    };
    let mut counts = [0; 5];
    let mut imports = input.imports.iter().map(|import| {
        let (kind, space) = match import.ty {
            TypeRef::Func(_) | TypeRef::FuncExact(_) => (ExternalKind::Func, 0),
            TypeRef::Table(_) => (ExternalKind::Table, 1),
            TypeRef::Memory(_) => (ExternalKind::Memory, 2),
            TypeRef::Global(_) => (ExternalKind::Global, 3),
            TypeRef::Tag(_) => (ExternalKind::Tag, 4),
        };
        counts[space] += 1;
        (kind, counts[space] - 1)
    });
    imports.any(|(kind, index)| carries(kind, index))
        || input.exports.iter().any(|export| carries(export.kind, export.index as usize))
}

/// The functions whose reference the module takes, in no order and with repeats.
pub(super) fn referenced_functions(module: &walrus::Module, summaries: &[Summary]) -> Vec<u32> {
    let mut functions: Vec<_> = summaries.iter().flat_map(|summary| &summary.references).copied().collect();
    let mut expressions: Vec<_> = module.tables.iter().filter_map(|table| table.init.as_ref()).collect();
    for global in module.globals.iter() {
        if let GlobalKind::Local(expression) = &global.kind {
            expressions.push(expression);
        }
    }
    for segment in module.elements.iter() {
        match (&segment.kind, &segment.items) {
            (ElementKind::Declared, _) => {}
            (_, ElementItems::Functions(items)) => functions.extend(indices(items)),
            (_, ElementItems::Expressions(_, items)) => expressions.extend(items),
        }
    }
    for expression in expressions {
        match expression {
            ConstExpr::RefFunc(function) => functions.push(function.index() as u32),
            ConstExpr::Extended(ops) => functions.extend(ops.iter().filter_map(|op| match op {
                ConstOp::RefFunc(function) => Some(function.index() as u32),
                _ => None,
            })),
            _ => {}
        }
    }
    functions
}

/// Whether a segment is passive and has an item that is neither null nor a function.
pub(super) fn holds_objects(segment: &walrus::Element) -> bool {
    let ElementItems::Expressions(_, items) = &segment.items else { return false };
    matches!(segment.kind, ElementKind::Passive) && constant_functions(items).is_none()
}

/// The functions among `expressions`, or `None` if one of them is not known until instantiation.
fn constant_functions(expressions: &[ConstExpr]) -> Option<Vec<u32>> {
    let each = expressions.iter().filter_map(|expression| match expression {
        ConstExpr::RefNull(_) => None,
        ConstExpr::RefFunc(function) => Some(Some(function.index() as u32)),
        _ => Some(None),
    });
    each.collect()
}

fn indices(functions: &[walrus::FunctionId]) -> Vec<u32> {
    functions.iter().map(|function| function.index() as u32).collect()
}

fn slots(offset: &ConstExpr, count: u32) -> Option<Slots> {
    let (base, start) = match *offset {
        ConstExpr::Value(walrus::ir::Value::I32(start)) => (None, start.into()),
        ConstExpr::Value(walrus::ir::Value::I64(start)) => (None, start),
        ConstExpr::Global(global) => (Some(global.index() as u32), 0),
        _ => return None,
    };
    Some(Slots { base, start, count })
}

//! Exports everything that a snapshot has to read and write. docs/snapshots.md lists the exports.
//!
//! Numbers go through two functions, as 64-bit words, because JavaScript can read neither a `v128`
//! global nor the bits of a NaN. Only the host can tell one function from another, so it is given
//! the tables and globals that hold them, and a table of all that they could hold.

use wasm_encoder::{AbstractHeapType, BlockType, ExportKind, HeapType, RefType, TableType, ValType};
use wasmparser::{ExternalKind, TypeRef};

use super::link::Linker;
use crate::description::State;
use crate::ir::{Code, Segment};
use crate::layout::Fixed;
use crate::read::Signature;
use crate::runtime::{Definition, Item, search};
use crate::{Result, abi};

/// One word of the state.
#[derive(Clone, Copy)]
enum Word {
    Number(u32, ValType),
    Lane(u32, u8),
    /// A global that notes whether a segment has been dropped.
    Dropped(u32, Segment),
    /// A global, or the size of a table, that can be saved only while it holds nothing but null.
    NullGlobal(u32, HeapType),
    NullTable(u32, TableType),
}

#[derive(Default)]
struct Inventory {
    words: Vec<Word>,
    exports: Vec<(&'static str, ExportKind, u32)>,
    /// Each thing that cannot be saved unless it is null, and what to call it.
    blockers: Vec<(Word, String)>,
}

impl Linker<'_> {
    pub(super) fn expose_state(&mut self) -> Result<()> {
        let inventory = match self.inventory() {
            Ok(inventory) => inventory,
            Err(blocker) => {
                self.linked.state = Some(State { words: 0, blockers: vec![blocker], is_blocked: true });
                return Ok(());
            }
        };
        for &(kind, export_kind, index) in &inventory.exports {
            self.export(&format!("{}{kind}_{index}", abi::STATE_PREFIX), export_kind, index)?;
        }
        if inventory.exports.iter().any(|&(_, kind, _)| kind != ExportKind::Memory) {
            let table = self.function_table();
            self.export(&format!("{}functions", abi::STATE_PREFIX), ExportKind::Table, table)?;
        }
        for definition in [get(&inventory.words), set(&inventory.words), blocker(&inventory.blockers)] {
            let name = format!("{}{}", abi::EXPORT_PREFIX, definition.name);
            let index = self.add_function(definition)?;
            self.export(&name, ExportKind::Func, index)?;
        }
        let blockers = inventory.blockers.into_iter().map(|(_, name)| name).collect();
        self.linked.state = Some(State { words: inventory.words.len(), blockers, is_blocked: false });
        Ok(())
    }

    /// Fails with the name of something that can never be saved.
    fn inventory(&self) -> Result<Inventory, String> {
        let (input, analysis, layout) = (self.context.input, self.context.analysis, &self.context.layout);
        let holds_functions = |ty: RefType| input.types.top(ty.heap_type) == AbstractHeapType::Func;
        // What never changes is there again in a new instance, unless it is an object that can change.
        let has_objects = input.types.has_objects();
        if has_objects && analysis.has_passive_objects {
            return Err("an element segment of GC objects".into());
        }
        let mut inventory = Inventory::default();
        let memories = input.memories.len() as u32 + u32::from(analysis.memory.added_pages.is_some());
        inventory.exports.extend((0..memories).map(|index| ("memory", ExportKind::Memory, index)));

        let imported =
            input.imports.iter().filter(|import| matches!(import.ty, TypeRef::Global(_))).count() as u32;
        let own = (0..).zip(&input.globals).map(|(index, ty)| (layout.global(index), *ty, Some(index)));
        let added =
            (layout.global_count(input)..).zip(&self.linked.globals).filter(|(_, global)| global.is_state);
        for (global, ty, original) in
            own.chain(added.map(|(index, global)| (index, global.definition.0, None)))
        {
            match ty.val_type {
                ValType::Ref(reference)
                    if !holds_functions(reference)
                        && (ty.mutable || has_objects && original >= Some(imported)) =>
                {
                    let word = Word::NullGlobal(global, reference.heap_type);
                    let name = analysis.describe_global(original.unwrap_or(global));
                    inventory.block(
                        word,
                        reference,
                        format!("{} in {name}", kind(input.types.top(reference.heap_type))),
                    )?;
                    inventory.words.extend(ty.mutable.then_some(word));
                }
                _ if !ty.mutable => {}
                ValType::Ref(_) => inventory.exports.push(("global", ExportKind::Global, global)),
                ValType::V128 => inventory.words.extend([Word::Lane(global, 0), Word::Lane(global, 1)]),
                number => inventory.words.push(Word::Number(global, number)),
            }
        }
        if layout.added_globals.contains(&Fixed::Activations) {
            inventory.words.push(Word::Number(layout.fixed(Fixed::Activations), ValType::I64));
        }
        inventory
            .words
            .extend(self.linked.dropped.iter().map(|&(segment, global)| Word::Dropped(global, segment)));

        let own =
            input.tables.iter().zip(&analysis.tables).map(|(ty, table)| (*ty, table.may_change(), true));
        let added = self.linked.tables.iter().map(|table| (table.definition, table.is_state, false));
        for (table, (ty, may_change, is_own)) in (0..).zip(own.chain(added)) {
            if holds_functions(ty.element_type) {
                inventory.exports.extend(may_change.then_some(("table", ExportKind::Table, table)));
            } else if may_change || has_objects && is_own {
                let place = if is_own { format!("table {table}") } else { "a suspended call".into() };
                let word = Word::NullTable(table, ty);
                inventory.block(
                    word,
                    ty.element_type,
                    format!("{} in {place}", kind(input.types.top(ty.element_type.heap_type))),
                )?;
                inventory.words.push(word);
            }
        }
        Ok(inventory)
    }

    /// A table of every function to which there can be a reference.
    fn function_table(&mut self) -> u32 {
        let (input, layout) = (self.context.input, &self.context.layout);
        let referenced = self.context.analysis.referenced.iter().map(|&function| layout.reference(function));
        let exports = input.exports.iter().filter(|export| export.kind == ExternalKind::Func);
        let exported = exports.map(|export| self.linked.entry(layout, export.index));
        let mut functions: Vec<_> =
            referenced.chain(exported).chain(self.linked.declared.iter().copied()).collect();
        functions.sort_unstable();
        functions.dedup();

        let size = functions.len() as u64;
        let ty = TableType {
            element_type: RefType::FUNCREF,
            table64: false,
            minimum: size,
            maximum: Some(size),
            shared: false,
        };
        let table = self.add_table(Item::scratch("functions", ty));
        self.linked.function_table = Some((table, functions));
        table
    }
}

impl Inventory {
    fn block(&mut self, word: Word, ty: RefType, name: String) -> Result<(), String> {
        if !ty.nullable {
            return Err(name);
        }
        self.blockers.push((word, name));
        Ok(())
    }
}

fn kind(top: AbstractHeapType) -> &'static str {
    match top {
        AbstractHeapType::Extern => "an externref",
        AbstractHeapType::Exn => "an exception",
        _ => "a GC object",
    }
}

fn by_index(name: &str, signature: Signature, words: &[Word], each: impl Fn(Word, &mut Code)) -> Definition {
    let mut code = Code::with_locals(&[]);
    let cases: Vec<_> = (0..).zip(words).collect();
    search(&cases, &mut code, &|_, &&word, code| {
        each(word, code);
        code.sink().return_();
    });
    code.sink().unreachable().end();
    Definition::new(name, signature, code)
}

fn get(words: &[Word]) -> Definition {
    by_index("state_get", Signature::new([ValType::I32], [ValType::I64]), words, |word, code| {
        let mut sink = code.sink();
        match word {
            Word::Number(global, ValType::I64) => sink.global_get(global),
            Word::Number(global, ValType::F64) => sink.global_get(global).i64_reinterpret_f64(),
            Word::Number(global, ValType::F32) => {
                sink.global_get(global).i32_reinterpret_f32().i64_extend_i32_u()
            }
            Word::Number(global, _) | Word::Dropped(global, _) => sink.global_get(global).i64_extend_i32_u(),
            Word::Lane(global, lane) => sink.global_get(global).i64x2_extract_lane(lane),
            Word::NullGlobal(..) => sink.i64_const(0),
            Word::NullTable(table, ty) if ty.table64 => sink.table_size(table),
            Word::NullTable(table, _) => sink.table_size(table).i64_extend_i32_u(),
        };
    })
}

fn set(words: &[Word]) -> Definition {
    by_index("state_set", Signature::new([ValType::I32, ValType::I64], []), words, |word, code| {
        let mut sink = code.sink();
        match word {
            Word::Number(global, ValType::I64) => sink.local_get(1).global_set(global),
            Word::Number(global, ValType::F64) => sink.local_get(1).f64_reinterpret_i64().global_set(global),
            Word::Number(global, ValType::F32) => {
                sink.local_get(1).i32_wrap_i64().f32_reinterpret_i32().global_set(global)
            }
            Word::Number(global, _) => sink.local_get(1).i32_wrap_i64().global_set(global),
            Word::Lane(global, lane) => {
                sink.global_get(global).local_get(1).i64x2_replace_lane(lane).global_set(global)
            }
            Word::NullGlobal(global, heap_type) => sink.ref_null(heap_type).global_set(global),
            Word::Dropped(global, segment) => {
                sink.local_get(1).i64_eqz().if_(BlockType::Empty).else_();
                segment.drop(&mut sink);
                sink.i32_const(1).global_set(global).end()
            }
            // If the table cannot grow, the fill traps.
            Word::NullTable(table, TableType { table64, element_type: RefType { heap_type, .. }, .. }) => {
                if table64 {
                    sink.ref_null(heap_type)
                        .local_get(1)
                        .table_size(table)
                        .i64_sub()
                        .table_grow(table)
                        .drop();
                    sink.i64_const(0).ref_null(heap_type).local_get(1)
                } else {
                    sink.ref_null(heap_type)
                        .local_get(1)
                        .i32_wrap_i64()
                        .table_size(table)
                        .i32_sub()
                        .table_grow(table)
                        .drop();
                    sink.i32_const(0).ref_null(heap_type).local_get(1).i32_wrap_i64()
                }
                .table_fill(table)
            }
        };
    })
}

/// Returns the index of the first blocker that is not null, or -1.
fn blocker(blockers: &[(Word, String)]) -> Definition {
    let mut code = Code::with_locals(&[ValType::I64]);
    let mut sink = code.sink();
    for (index, &(word, _)) in (0..).zip(blockers) {
        match word {
            Word::NullTable(table, ty) => {
                sink.i64_const(0).local_set(0).loop_(BlockType::Empty).local_get(0).table_size(table);
                if !ty.table64 {
                    sink.i64_extend_i32_u();
                }
                sink.i64_lt_u().if_(BlockType::Empty).i32_const(index).local_get(0);
                if !ty.table64 {
                    sink.i32_wrap_i64();
                }
                sink.table_get(table).ref_is_null().i32_eqz().br_if(2).drop();
                sink.local_get(0).i64_const(1).i64_add().local_set(0).br(1).end().end();
            }
            Word::NullGlobal(global, _) => {
                _ = sink.i32_const(index).global_get(global).ref_is_null().i32_eqz().br_if(0).drop()
            }
            _ => {}
        }
    }
    sink.i32_const(-1).end();
    Definition::new("state_blocker", Signature::new([], [ValType::I32]), code)
}

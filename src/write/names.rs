//! The name section: the input's names at their new indices, and names for what we add.

use std::collections::BTreeMap;

use wasm_encoder::{Encode, NameSection};
use wasmparser::{BinaryReader, IndirectNameMap, NameMap};

use super::link::Linked;
use crate::Context;
use crate::layout::Fixed;

const FUNCTIONS: u8 = 1;
const LOCALS: u8 = 2;
const LABELS: u8 = 3;
const TABLES: u8 = 5;
const GLOBALS: u8 = 7;

/// A module without names gets those of the traps alone, because they are the error messages.
/// Engines ignore the malformed part of a name section, and so is it left out here.
pub(super) fn section(context: &Context, linked: &Linked) -> NameSection {
    let Context { input, layout, .. } = context;
    let original = input.custom("name");
    let mut subsections = subsections(original.map_or(&[], |section| section.data()));
    // Labels are named by their position, and blocks have moved.
    subsections.remove(&LABELS);

    let functions =
        linked.functions.iter().filter_map(|function| Some((function.index, function.name.as_deref()?)));
    let functions = functions.filter(|(_, name)| original.is_some() || name.starts_with("trap_"));
    rename(&mut subsections, FUNCTIONS, |function| layout.function(function), functions);
    if original.is_some() {
        let fixed = layout.added_globals.iter().map(|&global| (layout.fixed(global), fixed_name(global)));
        let globals =
            (layout.global_count(input)..).zip(linked.globals.iter().map(|global| global.name.as_str()));
        rename(&mut subsections, GLOBALS, |global| layout.global(global), fixed.chain(globals));
        let tables = (input.tables.len() as u32..).zip(linked.tables.iter().map(|table| table.name.as_str()));
        rename(&mut subsections, TABLES, |table| table, tables);
    }
    if !context.keeps_indices {
        subsections.entry(LOCALS).and_modify(|locals| *locals = renumber_locals(context, locals));
    }

    let mut section = NameSection::new();
    subsections.iter().for_each(|(&id, contents)| section.raw(id, contents));
    section
}

fn subsections(section: &[u8]) -> BTreeMap<u8, Vec<u8>> {
    let mut reader = BinaryReader::new(section, 0);
    let mut next = || {
        let id = reader.read_u8().ok()?;
        let size = reader.read_var_u32().ok()?;
        Some((id, reader.read_bytes(size as usize).ok()?.to_vec()))
    };
    std::iter::from_fn(&mut next).collect()
}

fn entries(map: NameMap<'_>) -> impl Iterator<Item = (u32, &str)> {
    map.into_iter().map_while(Result::ok).map(|naming| (naming.index, naming.name))
}

fn encode<'a>(names: impl Iterator<Item = (u32, &'a str)>) -> wasm_encoder::NameMap {
    let mut map = wasm_encoder::NameMap::new();
    names.for_each(|(index, name)| map.append(index, name));
    map
}

fn rename<'a>(
    subsections: &mut BTreeMap<u8, Vec<u8>>,
    id: u8,
    renumber: impl Fn(u32) -> u32,
    added: impl Iterator<Item = (u32, &'a str)>,
) {
    let contents = subsections.remove(&id).unwrap_or_default();
    let added: Vec<_> = added.map(|(index, name)| (index, format!("asyncify.{name}"))).collect();
    let original = NameMap::new(BinaryReader::new(&contents, 0)).into_iter().flat_map(entries);
    let mut names: BTreeMap<_, _> = original.map(|(index, name)| (renumber(index), name)).collect();
    names.extend(added.iter().map(|(index, name)| (*index, name.as_str())));
    if !names.is_empty() {
        encode(names.into_iter()).encode(subsections.entry(id).or_default());
    }
}

fn renumber_locals(context: &Context, contents: &[u8]) -> Vec<u8> {
    let functions =
        IndirectNameMap::new(BinaryReader::new(contents, 0)).into_iter().flatten().map_while(Result::ok);
    let functions: BTreeMap<_, _> =
        functions.map(|function| (context.layout.function(function.index), function.names)).collect();
    let mut map = wasm_encoder::IndirectNameMap::new();
    functions.into_iter().for_each(|(function, names)| map.append(function, &encode(entries(names))));
    let mut bytes = Vec::new();
    map.encode(&mut bytes);
    bytes
}

fn fixed_name(global: Fixed) -> &'static str {
    match global {
        Fixed::State => "state",
        Fixed::Data => "data",
        Fixed::Counter => "counter",
        Fixed::GuardDepth => "tail_call_depth",
        Fixed::JumpValue => "jump_value",
        Fixed::JumpBuffer => "jump_buffer",
        Fixed::Activations => "activations",
    }
}

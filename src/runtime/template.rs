//! Puts the runtime's text together for one module.
//!
//! The `.wat` files beside this one hold module fields. The globals and tables that they export are
//! part of a snapshot. There are three additions to the notation:
//! - `ptr` is the type of an address in the memory that stacks are saved to;
//! - `{NAME}` is a constant that is set here;
//! - a line that ends in `;; [flag]` or `;; [!flag]` is there only with, or without, that flag.

use wasm_encoder::{AbstractHeapType, ValType};

use super::Needs;
use crate::analyse::Role;
use crate::{Context, Globals};

/// The words that describe a block of references.
const FIELDS: [&str; 5] = ["STAMP", "PREVIOUS", "NEXT", "KEY", "SIBLING"];

pub(super) fn text(context: &Context, needs: &Needs) -> String {
    let memory = context.analysis.memory;
    let functions = context.layout.function_count.max(1);
    let stack_pointer = context.stack_pointer();
    let stack_type = if stack_pointer.is_some_and(|(_, ty)| ty == ValType::I64) { "i64" } else { "i32" };
    let mut text = String::from(include_str!("control.wat"));
    let mut constants = vec![
        ("POINTER", memory.pointer_bytes().to_string()),
        ("HEADER", (2 * memory.pointer_bytes()).to_string()),
        ("STACK", stack_type.into()),
        ("FUNCTIONS", functions.to_string()),
        ("SITES", needs.most_sites.to_string()),
    ];
    let mut flags = Vec::new();
    flags.extend(stack_pointer.map(|_| "stack"));
    flags.extend((context.options.globals != Globals::Private).then_some("linked"));

    if context.analysis.roles.iter().any(|role| matches!(role, Role::Intrinsic(_))) {
        text += include_str!("coroutine.wat");
        flags.extend(context.input.tables.first().filter(|table| table.table64).map(|_| "table64"));
    }
    if !needs.kept.is_empty() {
        flags.push("references");
        text += include_str!("references.wat");
        for name in needs.kept.iter().map(|&top| hierarchy_name(top)) {
            flags.push(name);
            text += &include_str!("hierarchy.wat").replace("{TOP}", name);
        }
        if context.input.types.has_objects() && !context.exposes_state() {
            text += include_str!("halves.wat");
        } else {
            text += include_str!("digits.wat");
            text.extend(
                (0..16).map(|digit| format!("(func $digit_{digit} (result i32) (i32.const {digit}))\n")),
            );
            let store = |digit| format!("(table.set $digits (i32.const {digit}) (ref.func $digit_{digit}))");
            constants.push(("STORE_DIGITS", (0..16).map(store).collect()));
        }
        constants.push(("FIELDS", FIELDS.len().to_string()));
        constants.extend(FIELDS.into_iter().zip(0..).map(|(field, index)| (field, format!("{index}"))));
    }

    let is_wanted =
        |line: &&str| match line.trim_end().strip_suffix(']').and_then(|line| line.rsplit_once(";; [")) {
            Some((_, flag)) => flags.contains(&flag.trim_start_matches('!')) != flag.starts_with('!'),
            None => true,
        };
    let text = text.lines().filter(is_wanted).collect::<Vec<_>>().join("\n");
    let text = constants.iter().fold(text, |text, (name, value)| text.replace(&format!("{{{name}}}"), value));
    if memory.is_64 {
        text.replace("ptr", "i64")
    } else {
        text.replace("i32.wrap_ptr", "nop").replace("ptr", "i32")
    }
}

pub(super) fn hierarchy_name(top: AbstractHeapType) -> &'static str {
    match top {
        AbstractHeapType::Extern => "extern",
        AbstractHeapType::Func => "func",
        AbstractHeapType::Exn => "exn",
        _ => "any",
    }
}

//! Calls the host back from the middle of an unwind or a rewind, to empty or fill its window.
//!
//! The module may have no import that the input lacked. So it calls the one that is suspending, which
//! the host is sure to have wrapped, and which the host has named by its rank among those that may.

use wasm_encoder::{BlockType, ValType};

use super::Definition;
use crate::Context;
use crate::analyse::Role;
use crate::ir::Code;
use crate::limits::BR_TABLE_ENTRIES;
use crate::read::Signature;

pub(super) const NAME: &str = "call_host";

pub(super) fn call_host(context: &Context) -> Definition {
    let Context { input, analysis, layout, options, .. } = context;
    let imports =
        (0..input.imported_functions()).filter(|&f| analysis.roles[f as usize] == Role::SuspendingImport);
    let imports: Vec<_> = imports.take(BR_TABLE_ENTRIES).collect();
    let count = imports.len() as u32;

    let mut code = Code::with_locals(&[]);
    (0..=count).for_each(|_| _ = code.sink().block(BlockType::Empty));
    code.sink().local_get(0).br_table(0..count, count).end();
    for import in imports {
        let params = &input.signature(import).params;
        if analysis.inhabited.all(&input.types, params) {
            code.placeholders(params).sink().call(layout.function(import));
        }
        code.sink().return_().end();
    }
    if options.preempt {
        code.call_runtime("pause");
    }
    code.sink().end();
    Definition::new(NAME, Signature::new([ValType::I32], []), code)
}

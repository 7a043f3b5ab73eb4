//! The helpers that keep and fetch several references at a time.

use wasm_encoder::ValType;

use super::Definition;
use super::template::hierarchy_name;
use crate::ir::Code;
use crate::plan::Batch;
use crate::read::Signature;

pub(super) fn keep(batch: Batch) -> Definition {
    let mut code = Code::with_locals(&[]);
    for param in 0..batch.count {
        code.sink().local_get(param);
        code.call_runtime(&format!("keep_{}", hierarchy_name(batch.top)));
    }
    code.sink().end();
    Definition::new(&name("keep", batch), Signature::new(types(batch), []), code)
}

/// Returns them in the opposite order.
pub(super) fn fetch(batch: Batch) -> Definition {
    let mut code = Code::with_locals(&[]);
    (0..batch.count).for_each(|_| _ = code.call_runtime(&format!("fetch_{}", hierarchy_name(batch.top))));
    code.sink().end();
    Definition::new(&name("fetch", batch), Signature::new([], types(batch)), code)
}

fn types(batch: Batch) -> Vec<ValType> {
    vec![ValType::Ref(batch.ty()); batch.count as usize]
}

fn name(verb: &str, batch: Batch) -> String {
    format!("{verb}_{}x{}", batch.count, hierarchy_name(batch.top))
}

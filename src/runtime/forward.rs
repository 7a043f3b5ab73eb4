//! Continues a rewind in the function that a chain of tail calls had reached.

use wasm_encoder::{BlockType, ValType};

use super::{Definition, Needs};
use crate::Context;
use crate::ir::Code;
use crate::read::Signature;

pub(super) fn forward(context: &Context, needs: &Needs, results: &[ValType]) -> Definition {
    let types = &context.input.types;
    let can_be_called = |(_, signature): &&(u32, Signature)| {
        signature.results.len() == results.len()
            && signature.results.iter().zip(results).all(|(&sub, &sup)| types.is_subtype(sub, sup))
            && context.analysis.inhabited.all(types, &signature.params)
    };
    let targets: Vec<_> = needs.tail_targets.iter().filter(can_be_called).cloned().collect();

    let mut code = Code::with_locals(&[ValType::I32]);
    code.call_runtime("next_function").sink().local_set(0);
    search(&targets, &mut code, &|function, signature, code| {
        _ = code.placeholders(&signature.params).sink().return_call(function)
    });
    code.call_runtime("trap_rewound_into_wrong_function").sink().unreachable().end();
    Definition::new("forward_rewind", Signature::new([], results), code)
}

/// Runs the case whose key is in local 0, and falls through if there is none. The keys ascend.
/// It is a binary search, so the recursion is at most 32 deep.
pub(crate) fn search<T>(cases: &[(u32, T)], code: &mut Code, run: &dyn Fn(u32, &T, &mut Code)) {
    match cases {
        [] => {}
        [(key, case)] => {
            code.sink().local_get(0).i32_const(*key as i32).i32_eq().if_(BlockType::Empty);
            run(*key, case, code);
            code.sink().end();
        }
        _ => {
            let (low, high) = cases.split_at(cases.len() / 2);
            code.sink().local_get(0).i32_const(high[0].0 as i32).i32_lt_u().if_(BlockType::Empty);
            search(low, code, run);
            code.sink().else_();
            search(high, code, run);
            code.sink().end();
        }
    }
}

//! Values of non-nullable types that nobody looks at: what a function returns while it unwinds,
//! and what it is called with when a rewind is forwarded to it.

use wasm_encoder::{AbstractHeapType, BlockType, HeapType, RefType, ValType};

use super::Definition;
use crate::ir::{Code, Helper, Symbol};
use crate::read::{Composite, Signature, Types};

/// Makes the value once and keeps it in a global, so that unwinding does not allocate.
pub(super) fn placeholder(types: &Types, heap_type: HeapType) -> Definition {
    let cache = || Symbol::PlaceholderGlobal(heap_type);
    let mut code = Code::with_locals(&[]);
    code.symbolic(|sink, global| sink.global_get(global), cache()).sink().br_on_non_null(0);
    build(types, heap_type, &mut code);
    code.symbolic(|sink, global| sink.global_set(global), cache());
    code.symbolic(|sink, global| sink.global_get(global), cache()).sink().ref_as_non_null().end();

    let name = match heap_type {
        HeapType::Abstract { ty, .. } => format!("placeholder_{ty:?}").to_lowercase(),
        HeapType::Concrete(index) | HeapType::Exact(index) => format!("placeholder_{index}"),
    };
    Definition::new(&name, Signature::new([], [ValType::Ref(RefType { nullable: false, heap_type })]), code)
}

fn build(types: &Types, heap_type: HeapType, code: &mut Code) {
    let reference = |code: &mut Code, helper| {
        _ = code.symbolic(|sink, index| sink.ref_func(index), Symbol::FunctionReference(helper))
    };
    match heap_type {
        HeapType::Concrete(ty) | HeapType::Exact(ty) => match types.composite(ty) {
            Composite::Function(_) => reference(code, Helper::Stub(ty)),
            Composite::Struct(fields) => _ = code.placeholders(fields).sink().struct_new(ty),
            Composite::Array => _ = code.sink().array_new_fixed(ty, 0),
        },
        HeapType::Abstract { ty, .. } => match ty {
            AbstractHeapType::Func => reference(code, Helper::Runtime("get_state".into())),
            AbstractHeapType::Extern => _ = code.sink().i32_const(0).ref_i31().extern_convert_any(),
            AbstractHeapType::Struct => {
                _ = code.symbolic(|sink, ty| sink.struct_new(ty), Symbol::EmptyStruct)
            }
            AbstractHeapType::Array => {
                code.sink().i32_const(0);
                code.symbolic(|sink, ty| sink.array_new_default(ty), Symbol::ByteArray);
            }
            AbstractHeapType::Exn => {
                code.sink().block(BlockType::Result(ValType::EXNREF));
                code.sink().try_table(BlockType::Empty, [wasm_encoder::Catch::AllRef { label: 0 }]);
                code.symbolic(|sink, tag| sink.throw(tag), Symbol::Tag).sink().end().unreachable().end();
            }
            _ => _ = code.sink().i32_const(0).ref_i31(),
        },
    }
}

pub(super) fn stub(ty: u32) -> Definition {
    let mut code = Code::with_locals(&[]);
    code.sink().unreachable().end();
    Definition { name: format!("stub_{ty}"), ty: super::Type::Existing(ty), code }
}

//! The helpers that save and restore one kind of chunk.
//!
//! Stores written out in each function cost 14 bytes a local. A call to a helper costs 4.

use wasm_encoder::{InstructionSink, ValType};

use super::{Definition, Needs};
use crate::analyse::Target;
use crate::ir::Code;
use crate::plan::{Chunk, Head, SITE_BIAS};
use crate::read::Signature;

/// Takes the site's number if there is one, the locals, and the function's index if it is a head.
pub(super) fn save(chunk: Chunk, memory: Target, needs: &Needs) -> Definition {
    let mut params = values(chunk);
    let first_local = params.len() as u32 - chunk.count;
    params.extend(chunk.head.map(|_| ValType::I32));
    let address = params.len() as u32;

    let mut code = Code::with_locals(&[memory.pointer()]);
    match chunk.head {
        Some(Head::NumberedSite) => {
            _ = code.sink().local_get(0).i32_const(SITE_BIAS).i32_add().local_get(address - 1)
        }
        Some(Head::OnlySite) => _ = code.sink().i32_const(0).local_get(address - 1),
        None => {}
    }
    constant(&mut code.sink(), memory, needs.chunk_bytes(chunk, memory).into());
    let mut sink = code.call_runtime(if chunk.head.is_some() { "push_head" } else { "push" }).sink();
    sink.local_tee(address);
    constant(&mut sink, memory, -1);
    if memory.is_64 { sink.i64_eq() } else { sink.i32_eq() }.br_if(0);
    for index in 0..chunk.count {
        let access = memory.access(index * chunk.local_bytes());
        sink.local_get(address).local_get(first_local + index);
        match chunk.ty {
            ValType::I64 => sink.i64_store(access),
            ValType::F32 => sink.f32_store(access),
            ValType::F64 => sink.f64_store(access),
            ValType::V128 => sink.v128_store(access),
            _ => sink.i32_store(access),
        };
    }
    sink.end();
    Definition::new(&name("save", chunk), Signature::new(params, []), code)
}

/// Takes the function's index if it is a head. Returns the site's number if there is one, and the locals.
pub(super) fn restore(chunk: Chunk, memory: Target, needs: &Needs) -> Definition {
    let params: Vec<_> = chunk.head.map(|_| ValType::I32).into_iter().collect();
    let address = params.len() as u32;

    let mut code = Code::with_locals(&[memory.pointer()]);
    if chunk.head.is_some() {
        code.sink().local_get(0);
    }
    constant(&mut code.sink(), memory, needs.chunk_bytes(chunk, memory).into());
    let mut sink = code.call_runtime(if chunk.head.is_some() { "pop_head" } else { "pop" }).sink();
    sink.local_set(address);
    if chunk.head == Some(Head::OnlySite) {
        sink.drop();
    }
    for index in 0..chunk.count {
        let access = memory.access(index * chunk.local_bytes());
        sink.local_get(address);
        match chunk.ty {
            ValType::I64 => sink.i64_load(access),
            ValType::F32 => sink.f32_load(access),
            ValType::F64 => sink.f64_load(access),
            ValType::V128 => sink.v128_load(access),
            _ => sink.i32_load(access),
        };
    }
    sink.end();
    Definition::new(&name("restore", chunk), Signature::new(params, values(chunk)), code)
}

fn values(chunk: Chunk) -> Vec<ValType> {
    let site = (chunk.head == Some(Head::NumberedSite)).then_some(ValType::I32);
    site.into_iter().chain(std::iter::repeat_n(chunk.ty, chunk.count as usize)).collect()
}

fn constant(sink: &mut InstructionSink, memory: Target, value: i64) {
    if memory.is_64 {
        sink.i64_const(value)
    } else {
        sink.i32_const(value as i32)
    };
}

fn name(verb: &str, chunk: Chunk) -> String {
    let head = match chunk.head {
        Some(Head::NumberedSite) => "_site",
        Some(Head::OnlySite) => "_frame",
        None => "",
    };
    format!("{verb}{head}_{}x{:?}", chunk.count, chunk.ty).to_lowercase()
}

//! The helpers that save and restore one kind of chunk.
//!
//! Stores written out in each function cost 14 bytes a local. A call to a helper costs 4.

use wasm_encoder::{InstructionSink, ValType};

use super::{Definition, Needs};
use crate::analyse::Target;
use crate::ir::{Code, Helper};
use crate::plan::Chunk;
use crate::read::Signature;

/// Takes the slots. For a head it takes the site's number before them and the function's index after
/// them, and returns a zero, which most functions need as their junk result.
pub(super) fn save(chunk: Chunk, memory: Target, needs: &Needs) -> Definition {
    let params = [head(chunk), slots(chunk), head(chunk)].concat();
    let address = params.len() as u32;

    let mut code = Code::with_locals(&[memory.pointer()]);
    if chunk.is_head {
        code.sink().i32_const(0).local_get(0).local_get(address - 1);
    }
    constant(&mut code.sink(), memory, needs.chunk_bytes(chunk, memory).into());
    let mut sink = code.call_runtime(if chunk.is_head { "push_head" } else { "push" }).sink();
    sink.local_tee(address);
    constant(&mut sink, memory, -1);
    if memory.is_64 { sink.i64_eq() } else { sink.i32_eq() }.br_if(0);
    for index in 0..chunk.count {
        let access = memory.access(index * chunk.slot_bytes());
        sink.local_get(address).local_get(u32::from(chunk.is_head) + index);
        match chunk.ty {
            ValType::I64 => sink.i64_store(access),
            ValType::F32 => sink.f32_store(access),
            ValType::F64 => sink.f64_store(access),
            ValType::V128 => sink.v128_store(access),
            _ => sink.i32_store(access),
        };
    }
    sink.end();
    Definition::new(&name("save", chunk), Signature::new(params, head(chunk)), code)
}

/// Saves a head for a function that has one site, and so passes no number.
pub(super) fn save_only_site(chunk: Chunk) -> Definition {
    let mut code = Code::with_locals(&[]);
    code.sink().i32_const(0);
    (0..=chunk.count).for_each(|param| _ = code.sink().local_get(param));
    code.call(Helper::Save(chunk)).sink().end();
    let signature = Signature::new([slots(chunk), head(chunk)].concat(), head(chunk));
    Definition::new(&name("save_only", chunk), signature, code)
}

/// Returns the slots. For a head it takes the function's index, and returns the site's number first.
pub(super) fn restore(chunk: Chunk, memory: Target, needs: &Needs) -> Definition {
    let address = u32::from(chunk.is_head);

    let mut code = Code::with_locals(&[memory.pointer()]);
    if chunk.is_head {
        code.sink().local_get(0);
    }
    constant(&mut code.sink(), memory, needs.chunk_bytes(chunk, memory).into());
    let mut sink = code.call_runtime(if chunk.is_head { "pop_head" } else { "pop" }).sink();
    sink.local_set(address);
    for index in 0..chunk.count {
        let access = memory.access(index * chunk.slot_bytes());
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
    Definition::new(
        &name("restore", chunk),
        Signature::new(head(chunk), [head(chunk), slots(chunk)].concat()),
        code,
    )
}

/// One `i32` if the chunk is a head.
fn head(chunk: Chunk) -> Vec<ValType> {
    vec![ValType::I32; chunk.is_head.into()]
}

fn slots(chunk: Chunk) -> Vec<ValType> {
    vec![chunk.ty; chunk.count as usize]
}

fn constant(sink: &mut InstructionSink, memory: Target, value: i64) {
    if memory.is_64 {
        sink.i64_const(value)
    } else {
        sink.i32_const(value as i32)
    };
}

fn name(verb: &str, chunk: Chunk) -> String {
    let site = if chunk.is_head { "_site" } else { "" };
    format!("{verb}{site}_{}x{:?}", chunk.count, chunk.ty).to_lowercase()
}

//! All of a snapshot but its frames and its pages.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};
use wasmtime::ValType;

use crate::host::Value;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Manifest {
    /// The size of each, in pages.
    pub memories: Vec<u64>,
    /// The memory and the first page of each block that follows the frames.
    pub runs: Vec<(usize, u64)>,
    /// In decimal, as JSON's numbers are not exact.
    pub words: Vec<String>,
    /// By export name. An entry is null or a position in the table of all functions.
    pub tables: BTreeMap<String, Vec<Option<u32>>>,
    pub globals: BTreeMap<String, Option<u32>>,
    pub tasks: Vec<Task>,
    pub stacks: Vec<Stack>,
    /// The window's address, if one has been chosen.
    pub window: Option<usize>,
    pub host: Json,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    pub id: u64,
    pub export: String,
    pub arguments: Vec<Json>,
    /// Empty at a pause point, and null if the call has not started.
    pub import: Option<String>,
    pub import_arguments: Vec<Json>,
    pub frame_bytes: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stack {
    pub top: u64,
    /// Each task's id and stack pointer, oldest first.
    pub tasks: Vec<(u64, u64)>,
}

/// Arguments are kept as JavaScript sees them. The exact ones are in the frames.
pub(super) fn argument_to_json(value: &Value) -> Json {
    match *value {
        Value::I32(value) => json!(value),
        Value::I64(value) => json!(value.to_string()),
        Value::F32(value) => json!(f64::from(value)),
        Value::F64(value) => json!(value),
        _ => Json::Null,
    }
}

pub(super) fn argument_from_json(json: Option<&Json>, ty: &ValType) -> Value {
    use wasmtime::HeapType::{Exn, Extern, Func};
    let number = json.and_then(Json::as_f64).unwrap_or(0.0);
    match ty {
        ValType::I32 => Value::I32(number as i64 as i32),
        ValType::I64 => Value::I64(
            json.and_then(Json::as_str).and_then(|text| text.parse::<i128>().ok()).unwrap_or(0) as i64,
        ),
        ValType::F32 => Value::F32(number as f32),
        ValType::F64 => Value::F64(number),
        ValType::V128 => Value::V128(0),
        ValType::Ref(ty) if ty.heap_type().matches(&Func) => Value::Func(None),
        ValType::Ref(ty) if ty.heap_type().matches(&Extern) => Value::Extern(None),
        ValType::Ref(ty) if ty.heap_type().matches(&Exn) => Value::Exn(None),
        ValType::Ref(_) => Value::Any(None),
    }
}

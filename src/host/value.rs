//! Values that outlive a call.

use wasmtime::{AnyRef, AsContextMut, ExnRef, ExternRef, Func, OwnedRooted, Result, Val, bail};

/// A wasm value. Unlike a [`Val`], a reference stays valid for as long as it is held, and no longer.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Value {
    I32(i32),
    I64(i64),
    F32(f32),
    F64(f64),
    V128(u128),
    Func(Option<Func>),
    Extern(Option<OwnedRooted<ExternRef>>),
    Any(Option<OwnedRooted<AnyRef>>),
    Exn(Option<OwnedRooted<ExnRef>>),
}

impl Value {
    /// The number, if this is an `i32`.
    pub fn i32(&self) -> Option<i32> {
        if let Value::I32(value) = *self { Some(value) } else { None }
    }

    /// The number, if this is an `i64`.
    pub fn i64(&self) -> Option<i64> {
        if let Value::I64(value) = *self { Some(value) } else { None }
    }

    pub(super) fn hold(mut store: impl AsContextMut, values: &[Val]) -> Result<Vec<Value>> {
        let each = values.iter().map(|value| {
            Ok(match *value {
                Val::I32(value) => Value::I32(value),
                Val::I64(value) => Value::I64(value),
                Val::F32(bits) => Value::F32(f32::from_bits(bits)),
                Val::F64(bits) => Value::F64(f64::from_bits(bits)),
                Val::V128(value) => Value::V128(value.as_u128()),
                Val::FuncRef(function) => Value::Func(function),
                Val::ExternRef(held) => {
                    Value::Extern(held.map(|held| held.to_owned_rooted(&mut store)).transpose()?)
                }
                Val::AnyRef(held) => {
                    Value::Any(held.map(|held| held.to_owned_rooted(&mut store)).transpose()?)
                }
                Val::ExnRef(held) => {
                    Value::Exn(held.map(|held| held.to_owned_rooted(&mut store)).transpose()?)
                }
                _ => bail!("a value of an unsupported type"),
            })
        });
        each.collect()
    }

    pub(super) fn lend(&self, store: impl AsContextMut) -> Val {
        match self {
            Value::I32(value) => Val::I32(*value),
            Value::I64(value) => Val::I64(*value),
            Value::F32(value) => Val::F32(value.to_bits()),
            Value::F64(value) => Val::F64(value.to_bits()),
            Value::V128(value) => Val::V128((*value).into()),
            Value::Func(function) => Val::FuncRef(*function),
            Value::Extern(held) => Val::ExternRef(held.as_ref().map(|held| held.to_rooted(store).into())),
            Value::Any(held) => Val::AnyRef(held.as_ref().map(|held| held.to_rooted(store).into())),
            Value::Exn(held) => Val::ExnRef(held.as_ref().map(|held| held.to_rooted(store).into())),
        }
    }
}

impl From<i32> for Value {
    fn from(value: i32) -> Value {
        Value::I32(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Value {
        Value::I64(value)
    }
}

//! Which reference types have a value other than null.
//!
//! An unwinding function must return something. It cannot if its result is `(ref none)`, or a
//! struct that could only be built from itself: such a function unwinds by throwing instead.

use wasm_encoder::{HeapType, ValType};

use crate::read::{Composite, Types};

pub(crate) struct Inhabited(Vec<bool>);

impl Inhabited {
    pub(super) fn new(types: &Types) -> Inhabited {
        let count = types.count() as usize;
        // A struct can be built once each of its non-nullable fields can.
        let mut missing_fields = vec![0; count];
        let mut waiting = vec![Vec::new(); count];
        for (ty, missing) in missing_fields.iter_mut().enumerate() {
            let Composite::Struct(fields) = types.composite(ty as u32) else { continue };
            for heap in fields.iter().filter_map(|&field| non_nullable(field)) {
                match heap {
                    HeapType::Concrete(field) => waiting[field as usize].push(ty),
                    _ if types.is_bottom(heap) => {}
                    _ => continue,
                }
                *missing += 1;
            }
        }
        let mut ready: Vec<_> = (0..count).filter(|&ty| missing_fields[ty] == 0).collect();
        while let Some(ty) = ready.pop() {
            for &user in &waiting[ty] {
                missing_fields[user] -= 1;
                if missing_fields[user] == 0 {
                    ready.push(user);
                }
            }
        }
        Inhabited(missing_fields.into_iter().map(|missing| missing == 0).collect())
    }

    /// Whether there is a value of each type in `list`.
    pub fn all(&self, types: &Types, list: &[ValType]) -> bool {
        list.iter().filter_map(|&ty| non_nullable(ty)).all(|heap| match heap {
            HeapType::Concrete(index) => self.0[index as usize],
            _ => !types.is_bottom(heap),
        })
    }
}

fn non_nullable(ty: ValType) -> Option<HeapType> {
    match ty {
        ValType::Ref(reference) if !reference.nullable => Some(reference.heap_type),
        _ => None,
    }
}

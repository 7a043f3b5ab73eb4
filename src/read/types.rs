//! The module's types, with equality and subtyping as the specification has them.
//!
//! A type is named by the first index at which the module defines it, so equal types have equal
//! indices and value types can be compared with `==`.

use rustc_hash::FxHashMap;
use wasm_encoder::{AbstractHeapType as Abstract, HeapType, RefType, ValType};
use wasmparser::types::{CoreTypeId, TypesRef};
use wasmparser::{CompositeInnerType, UnpackedIndex};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Signature {
    pub params: Vec<ValType>,
    pub results: Vec<ValType>,
}

impl Signature {
    pub fn new(params: impl Into<Vec<ValType>>, results: impl Into<Vec<ValType>>) -> Self {
        Signature { params: params.into(), results: results.into() }
    }
}

pub(crate) enum Composite {
    Function(Signature),
    /// The types of the fields, packed ones as `i32`.
    Struct(Vec<ValType>),
    Array,
}

#[derive(Default)]
pub(crate) struct Types {
    composites: Vec<Composite>,
    canonical: Vec<u32>,
    supertypes: Vec<Option<u32>>,
    by_id: FxHashMap<CoreTypeId, u32>,
    by_signature: FxHashMap<Signature, u32>,
}

impl Types {
    pub fn new(checked: TypesRef) -> Self {
        let count = checked.core_type_count_in_module();
        let ids: Vec<_> = (0..count).map(|index| checked.core_type_at_in_module(index)).collect();
        let mut types = Types::default();
        for (index, &id) in (0..).zip(&ids) {
            types.canonical.push(*types.by_id.entry(id).or_insert(index));
        }
        for (index, &id) in (0..).zip(&ids) {
            let composite = match &checked[id].composite_type.inner {
                CompositeInnerType::Func(ty) => {
                    let convert = |list: &[_]| list.iter().map(|&ty| types.value(ty)).collect();
                    let signature =
                        Signature { params: convert(ty.params()), results: convert(ty.results()) };
                    let is_alone = checked.rec_group_elements(checked.rec_group_id_of(id)).len() == 1;
                    if is_alone && checked[id].is_final && checked.supertype_of(id).is_none() {
                        types.by_signature.entry(signature.clone()).or_insert(index);
                    }
                    Composite::Function(signature)
                }
                CompositeInnerType::Struct(ty) => Composite::Struct(
                    ty.fields.iter().map(|field| types.value(field.element_type.unpack())).collect(),
                ),
                CompositeInnerType::Array(_) | CompositeInnerType::Cont(_) => Composite::Array,
            };
            types.composites.push(composite);
            types.supertypes.push(checked.supertype_of(id).map(|id| types.index(id)));
        }
        types
    }

    pub fn count(&self) -> u32 {
        self.composites.len() as u32
    }

    /// Whether there are struct or array types.
    pub fn has_objects(&self) -> bool {
        self.composites.iter().any(|composite| !matches!(composite, Composite::Function(_)))
    }

    pub fn index(&self, id: CoreTypeId) -> u32 {
        self.by_id[&id]
    }

    pub fn canonical(&self, index: u32) -> u32 {
        self.canonical[index as usize]
    }

    pub fn composite(&self, index: u32) -> &Composite {
        &self.composites[index as usize]
    }

    /// The signature of a type that validation has shown to be a function type.
    pub fn signature(&self, index: u32) -> &Signature {
        static NONE: Signature = Signature { params: Vec::new(), results: Vec::new() };
        match self.composite(index) {
            Composite::Function(signature) => signature,
            _ => &NONE,
        }
    }

    /// The type that a host's function with this signature has: final, and in no group.
    pub fn find(&self, signature: &Signature) -> Option<u32> {
        self.by_signature.get(signature).copied()
    }

    /// The type itself, then its declared supertypes.
    pub fn ancestors(&self, index: u32) -> impl Iterator<Item = u32> {
        std::iter::successors(Some(index), |&index| self.supertypes[index as usize])
    }

    pub fn value(&self, ty: wasmparser::ValType) -> ValType {
        match ty {
            wasmparser::ValType::I32 => ValType::I32,
            wasmparser::ValType::I64 => ValType::I64,
            wasmparser::ValType::F32 => ValType::F32,
            wasmparser::ValType::F64 => ValType::F64,
            wasmparser::ValType::V128 => ValType::V128,
            wasmparser::ValType::Ref(ty) => ValType::Ref(self.reference(ty)),
        }
    }

    fn reference(&self, ty: wasmparser::RefType) -> RefType {
        use wasmparser::HeapType::{Abstract, Concrete, Exact};
        let heap_type = match ty.heap_type() {
            Abstract { shared, ty } => HeapType::Abstract { shared, ty: ty.into() },
            Concrete(index) | Exact(index) => HeapType::Concrete(match index {
                UnpackedIndex::Id(id) => self.index(id),
                UnpackedIndex::Module(index) | UnpackedIndex::RecGroup(index) => self.canonical(index),
            }),
        };
        RefType { nullable: ty.is_nullable(), heap_type }
    }

    pub(super) fn table(&self, ty: wasmparser::TableType) -> wasm_encoder::TableType {
        wasm_encoder::TableType {
            element_type: self.reference(ty.element_type),
            table64: ty.table64,
            minimum: ty.initial,
            maximum: ty.maximum,
            shared: ty.shared,
        }
    }

    pub(super) fn global(&self, ty: wasmparser::GlobalType) -> wasm_encoder::GlobalType {
        let val_type = self.value(ty.content_type);
        wasm_encoder::GlobalType { val_type, mutable: ty.mutable, shared: ty.shared }
    }

    /// The nearest abstract type at or above `heap`.
    pub fn kind(&self, heap: HeapType) -> Abstract {
        match heap {
            HeapType::Abstract { ty, .. } => ty,
            HeapType::Concrete(index) | HeapType::Exact(index) => match self.composite(index) {
                Composite::Function(_) => Abstract::Func,
                Composite::Struct(_) => Abstract::Struct,
                Composite::Array => Abstract::Array,
            },
        }
    }

    /// The top of the hierarchy that `heap` belongs to.
    pub fn top(&self, heap: HeapType) -> Abstract {
        match self.kind(heap) {
            Abstract::Func | Abstract::NoFunc => Abstract::Func,
            Abstract::Extern | Abstract::NoExtern => Abstract::Extern,
            Abstract::Exn | Abstract::NoExn => Abstract::Exn,
            _ => Abstract::Any,
        }
    }

    /// Whether null is the only value of `heap`.
    pub fn is_bottom(&self, heap: HeapType) -> bool {
        use Abstract::{NoExn, NoExtern, NoFunc, None};
        matches!(self.kind(heap), None | NoFunc | NoExtern | NoExn)
    }

    pub fn is_subtype(&self, sub: ValType, sup: ValType) -> bool {
        let (ValType::Ref(sub), ValType::Ref(sup)) = (sub, sup) else { return sub == sup };
        let top = self.top(sub.heap_type);
        if sub.nullable && !sup.nullable || top != self.top(sup.heap_type) {
            return false;
        }
        self.is_bottom(sub.heap_type)
            || match (sub.heap_type, sup.heap_type) {
                (HeapType::Concrete(sub), HeapType::Concrete(sup)) => {
                    self.ancestors(sub).any(|ancestor| ancestor == sup)
                }
                (sub, HeapType::Abstract { ty, .. }) => {
                    let kind = self.kind(sub);
                    ty == top || ty == kind || ty == Abstract::Eq && kind != Abstract::Any
                }
                _ => false,
            }
    }
}

//! A rewritten module, compiled.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};
use wasmtime::{Engine, FuncType, Module, Result, ensure};

use super::HostError;
use crate::description::{Description, VERSION, import_name};
use crate::{Error, abi};

/// A rewritten module, compiled. It is cheap to clone.
#[derive(Clone)]
pub struct Program(pub(super) Arc<Compiled>);

pub(super) struct Compiled {
    pub module: Module,
    pub description: Description,
    pub hash: [u8; 32],
    /// The imports that may suspend, by rank.
    pub suspenders: Vec<Named>,
    pub exports: Vec<Named>,
    pub export_indices: FxHashMap<String, usize>,
}

/// A function. An import's name is `module.name`.
pub(super) struct Named {
    pub name: String,
    pub ty: FuncType,
}

impl Program {
    /// Compiles the output of a rewrite.
    pub fn new(engine: &Engine, wasm: &[u8]) -> Result<Program> {
        let section = crate::read::custom_section(wasm, abi::SECTION);
        let description: Description = serde_json::from_slice(section.ok_or(Error::NotRewritten)?)?;
        ensure!(
            description.version == VERSION,
            HostError::Unsuitable("the module needs a newer wasm-asyncify".into())
        );

        let module = Module::new(engine, wasm)?;
        let imports = module.imports().filter_map(|import| {
            Some(Named { name: import_name(import.module(), import.name()), ty: import.ty().func()?.clone() })
        });
        let listed =
            description.imports.as_ref().map(|names| names.iter().collect::<rustc_hash::FxHashSet<_>>());
        let suspenders = imports
            .filter(|import| listed.as_ref().is_none_or(|names| names.contains(&import.name)))
            .collect();
        let exports = module
            .exports()
            .filter_map(|export| Some(Named { name: export.name().into(), ty: export.ty().func()?.clone() }));
        let exports: Vec<_> = exports.collect();
        let export_indices = exports.iter().map(|export| export.name.clone()).zip(0..).collect();
        Ok(Program(Arc::new(Compiled {
            hash: Sha256::digest(wasm).into(),
            module,
            description,
            suspenders,
            exports,
            export_indices,
        })))
    }

    /// The rank of the function for pause points, which comes after the imports.
    pub(super) fn pause_rank(&self) -> usize {
        self.0.suspenders.len()
    }

    /// The compiled module.
    pub fn module(&self) -> &Module {
        &self.0.module
    }

    /// Whether the import `module.name` may suspend.
    pub fn may_suspend(&self, import: &str) -> bool {
        self.0.suspenders.iter().any(|suspender| suspender.name == import)
    }
}

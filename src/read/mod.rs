//! From bytes or text to a validated module.

mod customs;
mod decode;
mod diagnose;
mod format;
mod sections;
mod types;

pub(crate) use customs::{custom_section, function_names};
pub(crate) use decode::decode;
pub(crate) use diagnose::validate;
pub(crate) use format::to_binary;
pub(crate) use sections::{Input, Section};
pub(crate) use types::{Composite, Signature, Types};

use wasmparser::WasmFeatures;

use crate::{Error, Result};

/// Wasm 3.0, and the extensions that toolchains ship and walrus reads.
pub(crate) const FEATURES: WasmFeatures = WasmFeatures::WASM3
    .union(WasmFeatures::THREADS)
    .union(WasmFeatures::LEGACY_EXCEPTIONS)
    .union(WasmFeatures::WIDE_ARITHMETIC);

/// Parses the module with walrus, which validates the function bodies as it goes.
pub(crate) fn parse(input: &Input) -> Result<walrus::Module> {
    // walrus looks at legacy exception handlers before it has validated them, and can panic there.
    // So it reads them only after a separate validation, which most modules need not pay for.
    // Having tags is the sign of a module that the first attempt would probably fail on.
    let mut config = walrus::ModuleConfig::new();
    if input.tags.is_empty()
        && let Ok(module) = config.legacy_exceptions(false).parse(input.bytes)
    {
        return Ok(module);
    }
    validate(input.bytes, |_| true)?;
    let module = config.legacy_exceptions(true).parse(input.bytes);
    module.map_err(|error| Error::Internal(format!("walrus refuses a valid module: {error:#}")))
}

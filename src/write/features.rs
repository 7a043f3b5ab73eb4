//! The `target_features` section, from which later tools learn what a module may use.

use wasm_encoder::Encode;
use wasmparser::BinaryReader;

use super::link::Linked;
use crate::{Context, Globals};

pub(super) const SECTION: &str = "target_features";
const USED: u8 = b'+';

/// The features that the output may need although the input did not, as LLVM names them.
pub(crate) fn added(context: &Context, linked: &Linked) -> Vec<&'static str> {
    let Context { analysis, options, .. } = context;
    let throws = analysis.translates_legacy_exceptions || linked.tag.is_some();
    let features = [
        ("multivalue", true),
        ("mutable-globals", options.globals != Globals::Private || context.exposes_state()),
        ("reference-types", !linked.tables.is_empty() || throws),
        ("bulk-memory", !linked.declared.is_empty() || context.exposes_state()),
        ("multimemory", analysis.memory.index > 0),
        ("exception-handling", throws),
    ];
    features.into_iter().filter_map(|(name, is_used)| is_used.then_some(name)).collect()
}

/// The section's contents with `added` marked as used, or `None` if it is malformed.
pub(super) fn extend(contents: &[u8], added: &[&'static str]) -> Option<Vec<u8>> {
    let mut reader = BinaryReader::new(contents, 0);
    let mut features = Vec::new();
    for _ in 0..reader.read_var_u32().ok()? {
        features.push((reader.read_u8().ok()?, reader.read_string().ok()?));
    }
    features.retain(|(_, name)| !added.contains(name));
    features.extend(added.iter().map(|&name| (USED, name)));

    let mut bytes = Vec::new();
    features.len().encode(&mut bytes);
    for (prefix, name) in features {
        bytes.push(prefix);
        name.encode(&mut bytes);
    }
    Some(bytes)
}

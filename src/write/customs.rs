//! Decides what becomes of each custom section of the input.

use wasm_encoder::{CustomSection, Encode, Section as _};

use super::debug::dwarf;
use super::debug::source_map::URL_SECTION;
use super::{Linked, features, hints};
use crate::read::Section;
use crate::{Context, Warning};

pub(super) fn copy(
    context: &Context,
    linked: &Linked,
    section: &Section,
    module: &mut Vec<u8>,
    warnings: &mut Vec<Warning>,
) {
    let Section::Custom(section) = section else { return };
    let describes_code = |name: &str| {
        matches!(name, URL_SECTION | "external_debug_info" | "build_id")
            || [".debug_", "metadata.code.", "reloc."].iter().any(|prefix| name.starts_with(prefix))
    };
    let data = match (section.name(), &context.options.source_map) {
        // These are written anew.
        ("name" | hints::SECTION, _) => return,
        (name, _) if dwarf::is_replaced(name) && context.has_dwarf => return,
        (URL_SECTION, Some(map)) if map.url.is_some() => return,

        (URL_SECTION, Some(_)) => Some(section.data().into()),
        (features::SECTION, _) => {
            features::extend(section.data(), &features::added(context, linked)).map(Into::into)
        }
        (name, _) if describes_code(name) => None,
        _ => Some(section.data().into()),
    };
    match data {
        Some(data) => CustomSection { name: section.name().into(), data }.append_to(module),
        None => warnings.push(Warning::DroppedSection(section.name().into())),
    }
}

pub(super) fn source_map_url(context: &Context, module: &mut Vec<u8>) {
    let Some(url) = context.options.source_map.as_ref().and_then(|map| map.url.as_ref()) else { return };
    let mut data = Vec::new();
    url.encode(&mut data);
    CustomSection { name: URL_SECTION.into(), data: data.into() }.append_to(module);
}

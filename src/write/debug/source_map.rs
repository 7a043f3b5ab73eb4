//! Source maps. That of a wasm module has one line, whose columns are byte offsets.

use serde_json::Value;

use super::Moves;
use crate::{Error, Result};

pub(crate) const URL_SECTION: &str = "sourceMappingURL";

/// The URL of the source map that a binary module names.
#[cfg(feature = "command")]
pub(crate) fn url(module: &[u8]) -> Option<&str> {
    wasmparser::BinaryReader::new(crate::read::custom_section(module, URL_SECTION)?, 0)
        .read_unlimited_string()
        .ok()
}

/// An offset, then a source, a line, a column and a name, of which `length` are given.
#[derive(Clone, Copy, Default)]
struct Segment {
    fields: [i64; 5],
    length: usize,
}

pub(crate) fn moved(json: &str, moves: &[Moves; 2]) -> Result<String> {
    let invalid = |cause: String| Error::Options(format!("invalid source map: {cause}"));
    let mut map: Value = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| invalid(error.to_string()))?;
    let mappings = map.get_mut("mappings").ok_or_else(|| invalid("it has no mappings".into()))?;
    let mut segments = mappings
        .as_str()
        .and_then(decode)
        .ok_or_else(|| invalid("its mappings are not those of a wasm module".into()))?;
    segments.sort_by_key(|segment| segment.fields[0]);
    let starts: Vec<_> = segments.iter().map(|segment| segment.fields[0] as u32).collect();

    let (mut text, mut previous) = (Vec::new(), [0; 5]);
    // A segment with only an offset says that the code after it has no source.
    let unmapped = Segment { length: 1, ..Segment::default() };
    let rows = moves
        .iter()
        .flat_map(|moves| moves.rows(&starts, u32::MAX))
        .map(|(offset, row)| (offset, segments[row]));
    let end = moves.iter().filter_map(Moves::end).max().map(|end| (end, unmapped));
    for (offset, Segment { mut fields, length }) in rows.chain(end) {
        fields[0] = offset.into();
        text.extend((!text.is_empty()).then_some(b','));
        for (field, previous) in fields.into_iter().zip(&mut previous).take(length) {
            vlq::encode(field - std::mem::replace(previous, field), &mut text)
                .map_err(|error| invalid(error.to_string()))?;
        }
    }
    *mappings = String::from_utf8_lossy(&text).into();
    Ok(map.to_string())
}

fn decode(mappings: &str) -> Option<Vec<Segment>> {
    let mut segment = Segment::default();
    let each = mappings.trim_end_matches(';').split(',').filter(|text| !text.is_empty()).map(|text| {
        let mut digits = text.bytes();
        segment.length = 0;
        while digits.len() > 0 {
            let field = segment.fields.get_mut(segment.length)?;
            *field = field
                .checked_add(vlq::decode(&mut digits).ok()?)
                .filter(|&sum| u32::try_from(sum).is_ok())?;
            segment.length += 1;
        }
        Some(segment)
    });
    each.collect()
}

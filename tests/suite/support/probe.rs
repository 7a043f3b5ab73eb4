//! Puts empty loops between a module's instructions. `--preempt` makes each one a pause point.

use wasm_encoder::{CodeSection, Module, RawSection};
use wasmparser::Payload;

const EMPTY_LOOP: [u8; 3] = [0x03, 0x40, 0x0b];

/// Adds a loop before each instruction for which `wanted` says so.
pub fn with_loops(input: &[u8], mut wanted: impl FnMut() -> bool) -> Vec<u8> {
    let mut module = Module::new();
    let (mut code, mut count) = (CodeSection::new(), 0);
    for payload in super::payloads(input) {
        match &payload {
            Payload::CodeSectionStart { count: functions, .. } => count = *functions,
            Payload::CodeSectionEntry(body) => {
                let mut operators = body.get_operators_reader().unwrap();
                let mut bytes = input[body.range().start..operators.original_position()].to_vec();
                while !operators.eof() {
                    let (_, start) = operators.read_with_offset().unwrap();
                    bytes.extend(wanted().then_some(EMPTY_LOOP).into_iter().flatten());
                    bytes.extend(&input[start..operators.original_position()]);
                }
                if code.raw(&bytes).len() == count {
                    module.section(&code);
                }
            }
            _ => {
                if let Some((id, range)) = payload.as_section() {
                    module.section(&RawSection { id, data: &input[range] });
                }
            }
        }
    }
    module.finish()
}

//! A list loses nothing but its separators, and reads the same when it is written one name a line.

#![no_main]

use wasm_asyncify::parse_list;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let names = parse_list(text);
    let content = |text: &str| text.replace(|c: char| c.is_whitespace() || c == ',' || c == '\u{feff}', "");
    assert_eq!(content(&names.concat()), content(text));
    assert_eq!(parse_list(&format!("first\n{}\nlast", names.join("\r\n"))).len(), names.len() + 2);
});

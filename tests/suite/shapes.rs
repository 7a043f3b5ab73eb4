//! The code that the basic shapes turn into. `INSTA_UPDATE=always` accepts a change.

use wasm_asyncify::Options;

use crate::support::{self, rewritten};

#[test]
fn the_emitted_code_is_as_recorded() {
    let folder = support::root().join("wat/shapes");
    for path in support::files(&folder, "wat") {
        let text =
            wasmprinter::print_bytes(rewritten(std::fs::read(&path).unwrap(), &Options::default())).unwrap();
        let functions = text
            .split("\n  (")
            .filter(|field| field.starts_with("func $") && !field.starts_with("func $asyncify"));
        let functions: String = functions.map(|function| format!("  ({function}\n")).collect();
        insta::with_settings!({ snapshot_path => &folder, prepend_module_to_snapshot => false, omit_expression => true }, {
            insta::assert_snapshot!(support::stem(&path), functions);
        });
    }
}

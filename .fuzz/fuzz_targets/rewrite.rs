//! No input makes the rewriter panic, or write a module that does not validate.
//!
//! The last byte picks the options, and whether the rest is the module or drives wasm-smith.

#![no_main]

use libfuzzer_sys::arbitrary::{Arbitrary, Unstructured};
use wasm_asyncify::{Error, Globals, Optimize, Options};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((flags, input)) = input.split_last() else { return };
    let flag = |bit: u8| flags >> bit & 1 == 1;
    let options = Options {
        preempt: flag(0),
        checks: flag(1),
        lower_setjmp: flag(2),
        keep_legacy_exceptions: flag(3),
        optimize: if flag(4) { Optimize::Speed } else { Optimize::Size },
        globals: if flag(5) { Globals::Imported } else { Globals::Private },
        ..Options::default()
    };
    let generated = (flag(6) && flag(7)).then(|| wasm_smith::Module::arbitrary(&mut Unstructured::new(input)).ok());
    let generated = generated.flatten().map(|module| module.to_bytes());
    if let Err(Error::Internal(message)) = wasm_asyncify::explain(generated.as_deref().unwrap_or(input), &options) {
        panic!("{message}");
    }
});

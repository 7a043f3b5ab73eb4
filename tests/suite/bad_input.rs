//! Input that must be refused, with its cause.

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wasm_asyncify::{Error, Options, rewrite};

use crate::support::program::{Exceptions, generate};
use crate::support::{refusal, rewritten, seeds};

#[test]
fn each_kind_of_bad_input_is_named() {
    let done = rewritten("(module)", &Options::default());
    let many_locals = format!(
        "(import \"\" \"\" (func $f (result i32))) (func $big (result i32) (local {}) (i32.add (call $f) (call $f)))",
        "i32 ".repeat(50_000)
    );
    let inputs: [(&[u8], &str); 13] = [
        (b"", "the input is empty"),
        (b" \r\n", "the input is empty"),
        (b"\0asm\x01\0", "truncated"),
        (b"<!doctype html>", "not WebAssembly"),
        (b"\x1f\x8b\x08\0", "compressed with gzip"),
        (b"\0asm\x0d\0\x01\0", "a component"),
        (b"(module (@custom \"linking\" \"\\02\"))", "relocatable object"),
        (&done, "already asyncified"),
        (b"(module (func (oops)))", "invalid WAT"),
        (b"(module (func) (func $bad (result i32) (i64.const 0)))", "(in function 1 \"bad\", at offset 0x"),
        (b"(module (memory 1 (pagesize 1)))", "the custom page sizes proposal"),
        (b"(module (type $f (func)) (type (cont $f)))", "the stack switching proposal"),
        (
            many_locals.as_bytes(),
            "locals in the rewritten function 1 \"big\" is 50001, over the limit of 50000",
        ),
    ];
    for (input, cause) in inputs {
        let message = refusal(input, &Options::default());
        assert!(message.contains(cause), "{message:?} does not say {cause:?}");
    }
}

#[test]
fn a_module_cut_anywhere_is_called_truncated() {
    let module =
        wat::parse_str("(memory 1) (func (result i32) (i32.const 1)) (func) (data (i32.const 0) \"ab\")")
            .unwrap();
    for length in 1..module.len() {
        let result = rewrite(&module[..length], &Options::default());
        let is_whole = wasmparser::validate(&module[..length]).is_ok();
        assert!(is_whole || matches!(result, Err(Error::Truncated(_))), "{length}: {result:?}");
    }
}

#[test]
fn damaged_modules_are_refused_or_rewritten() {
    seeds::check(12, 0, |seed| {
        let mut random = SmallRng::seed_from_u64(seed);
        let module = generate(seed, if seed % 2 == 0 { Exceptions::Legacy } else { Exceptions::Standard });
        for _ in 0..200 {
            let mut damaged = module.clone();
            damaged[random.random_range(8..module.len())] = random.random();
            let result = rewrite(&damaged, &Options { preempt: random.random(), ..Options::default() });
            assert!(!matches!(result, Err(Error::Internal(_))), "{result:?}");
        }
        0
    });
}

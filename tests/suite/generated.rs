//! Differential tests on the programs of our own generator.

use serde_json::json;
use wasm_asyncify::{Globals, Optimize, Options};

use crate::support::program::{Exceptions, generate};
use crate::support::{case, list, node, rewritten, seeds};

fn options(seed: u64) -> Options {
    Options {
        imports: (!seed.is_multiple_of(5)).then(|| list(&["env.pause*"])),
        preempt: seed.is_multiple_of(3),
        closed_tables: seed % 7 < 3,
        optimize: if seed % 13 < 5 { Optimize::Speed } else { Optimize::Size },
        checks: seed.is_multiple_of(17),
        globals: if seed.is_multiple_of(11) { Globals::Exported } else { Globals::Private },
        ..Options::default()
    }
}

#[test]
fn programs_with_standard_exceptions() {
    seeds::check(120, 2000, |seed| {
        let (outcome, suspensions) = case::compare(&generate(seed, Exceptions::Standard), &options(seed), 2);
        assert!(
            outcome.contains("I32") || outcome.starts_with("exception"),
            "the generator made a program that traps: {outcome}"
        );
        suspensions
    });
}

#[test]
fn programs_with_legacy_exceptions() {
    // Each seed stands for a batch, because Node takes longer to start than a program to run.
    const BATCH: u64 = 50;
    seeds::check(4, 2000, |batch| {
        let cases = (batch * BATCH..(batch + 1) * BATCH).map(|seed| {
            let is_quiet = seed % 4 == 0;
            let exceptions = if is_quiet { Exceptions::LegacyWithQuietHandlers } else { Exceptions::Legacy };
            let original = generate(seed, exceptions);
            let options = Options { keep_legacy_exceptions: is_quiet && !options(seed).preempt, ..options(seed) };
            json!({ "name": seed.to_string(), "rewritten": rewritten(&original, &options), "original": original })
        });
        node::run("cases.mjs", &cases.collect()).as_u64().unwrap()
    });
}

#[test]
fn the_output_does_not_depend_on_the_number_of_threads() {
    let on = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let each = |seed| rewritten(generate(seed, Exceptions::Legacy), &options(seed));
        pool.install(|| (0..20).map(each).collect::<Vec<_>>())
    };
    assert!(on(1) == on(7));
}

#[test]
fn the_programs_reach_the_forms_that_are_kept_for_some_functions() {
    let count = |optimize, sign: &str| {
        let options = Options { optimize, ..Options::default() };
        let text = |seed| wasmprinter::print_bytes(rewritten(generate(seed, Exceptions::Standard), &options));
        let has_sign = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ").contains(sign);
        (0..20).filter(|&seed| has_sign(text(seed).unwrap())).count()
    };
    assert!(count(Optimize::Speed, "(func $asyncify.resume.f") >= 10);
    assert!(count(Optimize::Size, "global.get $asyncify.stash_") >= 5);
    assert!(count(Optimize::Size, "drop end global.get $asyncify.state if") >= 5);
}

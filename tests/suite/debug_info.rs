//! DWARF and source maps, as LLVM's and Node's readers see them.

use std::collections::BTreeMap;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use wasmparser::{Operator, Payload};

use crate::support::clang::WASI;
use crate::support::folder::Folder;
use crate::support::{node, payloads, rewritten};

/// The start of the code, and the offsets of the stores and the calls through tables in each function.
/// The rewrite keeps those, in their order, and adds none to the input's functions.
pub fn landmarks(wasm: &[u8]) -> (usize, Vec<Vec<usize>>) {
    let (mut start, mut functions) = (0, Vec::new());
    for payload in payloads(wasm) {
        match payload {
            Payload::CodeSectionStart { range, .. } => start = range.start,
            Payload::CodeSectionEntry(body) => {
                use Operator::{CallIndirect, I32Store, I32Store8, I64Store};
                let operators =
                    body.get_operators_reader().unwrap().into_iter_with_offsets().map(Result::unwrap);
                let kept = operators.filter(|(op, _)| {
                    matches!(op, I32Store { .. } | I32Store8 { .. } | I64Store { .. } | CallIndirect { .. })
                });
                functions.push(kept.map(|(_, offset)| offset).collect());
            }
            _ => {}
        }
    }
    (start, functions)
}

/// For the input and the output: the start of the code, and the same instructions' offsets.
fn pairs(input: &[u8], output: &[u8]) -> [(usize, Vec<usize>); 2] {
    let ((input_start, before), (output_start, after)) = (landmarks(input), landmarks(output));
    // Unreachable code is dropped.
    let (before, after): (Vec<_>, Vec<_>) =
        before.into_iter().zip(after).filter(|(a, b)| a.len() == b.len()).unzip();
    assert!(before.concat().len() > 100);
    [(input_start, before.concat()), (output_start, after.concat())]
}

/// Compares the lines, and the chains of inlined functions, that llvm-symbolizer finds.
pub fn check_dwarf(folder: &Folder, input: &str, output: &str) {
    let pairs = pairs(&folder.read(input), &folder.read(output));
    let [before, after] = [(input, &pairs[0]), (output, &pairs[1])].map(|(file, (start, offsets))| {
        let addresses: String = offsets.iter().map(|offset| format!(" {:#x}", offset - start)).collect();
        folder.run("llvm-symbolizer-19", &format!("--functions=short --obj={file} {addresses}"))
    });
    assert!(before.lines().filter(|line| line.contains(".c") && !line.ends_with(":0:0")).count() > 20);
    before.split("\n\n").zip(after.split("\n\n")).for_each(|(before, after)| assert_eq!(after, before));

    let count = |file| {
        let (mut counts, dump) = (BTreeMap::new(), folder.run("llvm-dwarfdump-19", file));
        let words = dump
            .split_whitespace()
            .filter(|word| word.starts_with("DW_TAG") || ["DW_AT_location", "DW_AT_name"].contains(word));
        words.for_each(|word| *counts.entry(word.to_owned()).or_insert(0) += 1);
        counts
    };
    assert_eq!(count(output), count(input));
}

pub fn check_source_map(folder: &Folder, input: &str, output: &str) {
    let pairs = pairs(&folder.read(input), &folder.read(output));
    let [before, after] = [(input, &pairs[0]), (output, &pairs[1])].map(|(file, (_, offsets))| {
        node::run(
            "source-map.mjs",
            &serde_json::json!({ "path": folder.path(&format!("{file}.map")), "offsets": offsets }),
        )
    });
    assert!(before.to_string().matches(".c").count() > 20);
    assert_eq!(after, before);
}

#[test]
fn clang_output_keeps_its_lines_and_inlining() {
    for (build, rewrite) in [
        ("-O0 -g", ""),
        ("-O2 -g", "--preempt"),
        ("-O2 -gdwarf-5", "--import-globals"),
        ("-O2 -g", "--optimize speed"),
    ] {
        let folder = Folder::with(&[]);
        folder.add("job.c").clang(&format!("{WASI} {build} job.c -o in.wasm"));
        let (_, summary) = folder.succeed(&format!("in.wasm {rewrite} -o out.wasm"));
        assert!(!summary.contains("warning"), "{summary}");
        check_dwarf(&folder, "in.wasm", "out.wasm");
        folder.run("llvm-dwarfdump-19", "--verify --quiet out.wasm");
    }
}

#[test]
fn damaged_dwarf_does_not_stop_the_rewrite() {
    let folder = Folder::with(&[]);
    let source = crate::support::clang::program("coroutine_host.c");
    folder.clang(&format!("{} -O2 -gdwarf-5 {} -o in.wasm", crate::support::clang::BARE, source.display()));
    let module = folder.read("in.wasm");
    let sections = payloads(&module).filter_map(|payload| match payload {
        Payload::CustomSection(section) if section.name().starts_with(".debug_") => {
            Some(section.data_offset()..section.range().end)
        }
        _ => None,
    });
    let offsets: Vec<_> = sections.flatten().collect();
    crate::support::seeds::check(1500, 0, |seed| {
        let (mut random, mut damaged) = (SmallRng::seed_from_u64(seed), module.clone());
        damaged[offsets[random.random_range(0..offsets.len())]] =
            [0, 0xff, random.random()][seed as usize % 3];
        rewritten(&damaged, &Default::default());
        0
    });
}

//! Programs built by emcc, with the stand-in for wasm-opt. scripts/test installs what they need.

use std::process::Command;

use crate::debug_info::{check_dwarf, check_source_map, landmarks};
use crate::support::folder::Folder;
use crate::support::{custom_section, root};

#[derive(Clone, Copy)]
enum Asyncify {
    Ours,
    Binaryens,
}

fn emcc(folder: &Folder, asyncify: Asyncify, arguments: &str) {
    let tools = root().join(".tools");
    let mut binaryen = tools.join("binaryen-for-emcc");
    if let Asyncify::Ours = asyncify {
        let (path, _) = folder.exit_with(0, folder.command("stand-in binaryen --binaryen").arg(&binaryen));
        binaryen = String::from_utf8(path).unwrap().trim().into();
    }
    let mut command = Command::new(tools.join("emscripten/bin/emcc"));
    command.env("EM_BINARYEN_ROOT", binaryen).env("EM_CACHE", tools.join("emscripten-cache"));
    folder.exit_with(0, command.arg("-I").arg(root().join("include")).args(arguments.split_whitespace()));
}

fn node(folder: &Folder) -> String {
    folder.run(root().join(".tools/node/bin/node"), "main.js")
}

#[test]
fn cpp_sleeps_in_handlers_and_destructors_and_coroutines_clean_up() {
    let expected = "destroyed while unwinding\ncaught the error\ndestroyed in a coroutine\n\
        destroyed while unwinding\ndestroyed in a coroutine\nthe error came out, finished: 1\n";
    for flags in ["-O0", "-O2", "-Oz -sWASM_LEGACY_EXCEPTIONS=0"] {
        let folder = Folder::with(&[]);
        emcc(
            folder.add("sleepy.cpp"),
            Asyncify::Ours,
            &format!(
                "sleepy.cpp -o main.js -sASYNCIFY -fwasm-exceptions -sERROR_ON_UNDEFINED_SYMBOLS=0 {flags}"
            ),
        );
        assert_eq!(node(&folder), expected, "{flags}");
    }
}

#[test]
fn our_modules_link_and_suspend_with_binaryens() {
    for (main, side) in [(Asyncify::Ours, Asyncify::Binaryens), (Asyncify::Binaryens, Asyncify::Ours)] {
        let folder = Folder::with(&[]);
        let common = "linked.c -O1 -sASYNCIFY -sASYNCIFY_IMPORTS=in_side";
        emcc(folder.add("linked.c"), side, &format!("{common} -DSIDE -sSIDE_MODULE -o side.wasm"));
        emcc(&folder, main, &format!("{common} side.wasm -sMAIN_MODULE=2 -o main.js"));
        let is_ours =
            ["main.wasm", "side.wasm"].map(|file| custom_section(&folder.read(file), "asyncify").is_some());
        assert_eq!(
            (node(&folder).as_str(), is_ours),
            ("42\n", [main, side].map(|tool| matches!(tool, Asyncify::Ours)))
        );
    }
}

#[test]
fn debug_information_stays_right() {
    let folder = Folder::with(&[]);
    emcc(folder.add("job.c"), Asyncify::Binaryens, "job.c -O1 -g -gsource-map -o in.js");
    folder.succeed("in.wasm -o out.wasm");
    assert_eq!(custom_section(&folder.read("out.wasm"), "sourceMappingURL"), Some(&b"\x0cout.wasm.map"[..]));
    check_source_map(&folder, "in.wasm", "out.wasm");
    check_dwarf(&folder, "in.wasm", "out.wasm");

    // Through the stand-in's three steps, a trap is still found on its line.
    let source = "#include <emscripten.h>\nint main() {\n  emscripten_sleep(1);\n  __builtin_trap();\n}\n";
    std::fs::write(folder.path("trap.c"), source).unwrap();
    emcc(&folder, Asyncify::Ours, "trap.c -O2 -g -gsource-map -sASYNCIFY -o main.js");
    let trace = folder.exit_with(1, Command::new(root().join(".tools/node/bin/node")).arg("main.js")).1;
    let offset = trace
        .split("]:0x")
        .nth(1)
        .and_then(|rest| usize::from_str_radix(rest.split([')', '\n']).next()?, 16).ok());
    let job = serde_json::json!({ "path": folder.path("main.wasm.map"), "offsets": [offset.unwrap()] });
    assert_eq!(crate::support::node::run("source-map.mjs", &job)[0], "trap.c:3:2");
    let address = offset.unwrap() - landmarks(&folder.read("main.wasm")).0;
    assert!(
        folder.run("llvm-symbolizer-19", &format!("--obj=main.wasm {address:#x}")).contains("trap.c:4:3")
    );
}

//! The command line of wasm-opt, with a script in place of the real one. emscripten.rs has the real one.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use wasm_asyncify::{Globals, Memory, Options};

use crate::support::folder::Folder;
use crate::support::{custom_section, list, rewritten};

const MODULE: &str = r#"(import "env" "a" (func $a)) (import "env" "b" (func $b)) (table (export "t") 1 funcref) (memory 1)
    (func $calls_a (call $a)) (func $"calls(b, c)" (call $b)) (func $outer (call $calls_a)) (func (call_indirect (i32.const 0)))"#;

/// `ours/wasm-opt` is a link to the binary, and `real/wasm-opt` notes how it is called.
fn folder() -> Folder {
    let folder = Folder::with(&[
        ("in.wasm", &wat::parse_str(MODULE).unwrap()),
        ("list.txt", b"calls(b, c)\r\nouter\r\n"),
    ]);
    ["ours", "real"].iter().for_each(|name| fs::create_dir(folder.path(name)).unwrap());
    symlink(env!("CARGO_BIN_EXE_wasm-asyncify"), folder.path("ours/wasm-opt")).unwrap();
    // Written by another process, since a file that any thread of this one has had open may be busy.
    let script = "#!/bin/sh\nfor word; do case $word in /*) ;; *) printf '%s ' $word;; esac; done; echo; exit ${STATUS:-0}\n";
    folder.exit_with(0, Command::new("sh").args(["-c", "printf %s \"$0\" > real/wasm-opt", script]));
    fs::set_permissions(folder.path("real/wasm-opt"), fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

fn wasm_opt(folder: &Folder, folders: &[&str], arguments: &str) -> Command {
    let mut command = Command::new(folder.path("ours/wasm-opt"));
    let path = std::env::join_paths(folders.iter().map(|name| folder.path(name))).unwrap();
    command.args(arguments.split(' ')).env("PATH", path).env_remove("WASM_ASYNCIFY_WASM_OPT");
    command
}

#[test]
fn each_pass_argument_sets_its_option_and_no_wasm_opt_is_needed() {
    let base = Options::default;
    let arguments = [
        ("imports@env.a,env.absent", Options { imports: Some(list(&["env.a"])), ..base() }),
        ("ignore-imports", Options { imports: Some(list(&[])), ..base() }),
        ("ignore-indirect", Options { ignore_indirect: true, ..base() }),
        ("blacklist@calls_a", Options { remove: list(&["calls_a"]), ..base() }),
        ("onlylist@@list.txt", Options { only: Some(list(&["calls(b, c)", "outer"])), ..base() }),
        (
            "ignore-imports addlist@calls_a propagate-addlist",
            Options { imports: Some(list(&[])), add: list(&["calls_a"]), propagate_add: true, ..base() },
        ),
        ("asserts removelist@outer", Options { checks: true, remove: list(&["outer"]), ..base() }),
        (
            "in-secondary-memory secondary-memory-size@3",
            Options { memory: Memory::Own { pages: 3 }, ..base() },
        ),
        ("relocatable", Options { globals: Globals::Imported, ..base() }),
        ("export-globals ignore-unwind-from-catch", Options { globals: Globals::Exported, ..base() }),
    ];
    let folder = folder();
    for (arguments, options) in arguments {
        let flags: String =
            arguments.split(' ').map(|argument| format!(" --pass-arg=asyncify-{argument}")).collect();
        let (_, warnings) = folder.exit_with(
            0,
            &mut wasm_opt(&folder, &["ours"], &format!("in.wasm -g --asyncify{flags} --output out.wasm")),
        );
        assert!(
            folder.read("out.wasm") == rewritten(folder.read("in.wasm"), &options) && warnings.is_empty(),
            "{arguments}"
        );
    }
    let (verbose, warnings) = folder.succeed(
        "wasm-opt --asyncify in.wasm -o in.wasm -pa asyncify-verbose --pass-arg asyncify-addlist@outr",
    );
    assert!(
        String::from_utf8(verbose)
            .unwrap()
            .contains("[asyncify] outer can change the state: may call calls_a\n")
    );
    assert!(warnings.starts_with("warning: Asyncify addlist contained a non-matching pattern: outr"));
    assert_eq!(custom_section(&folder.read("in.wasm"), "name"), None);
}

#[test]
fn other_passes_go_to_the_next_wasm_opt_in_order() {
    let folder = folder();
    let calls = |code, command: &mut Command| String::from_utf8(folder.exit_with(code, command).0).unwrap();
    let both = |arguments| wasm_opt(&folder, &["ours", "real"], arguments);
    assert_eq!(
        calls(
            0,
            &mut both("-O2 --dce --asyncify -Oz in.wasm -o out.wasm -s 1 --enable-simd --pass-arg=other@1")
        ),
        "--shrink-level=1 --enable-simd --pass-arg=other@1 -O2 --dce -g -o \n\
         --shrink-level=1 --enable-simd --pass-arg=other@1 --enable-multivalue -Oz -o \n"
    );
    assert_eq!(calls(0, &mut both("--version")), "--version \n");
    assert_eq!(calls(7, both("-O2 in.wasm --help").env("STATUS", "7")), "-O2 in.wasm --help \n");
    let mut named = wasm_opt(&folder, &[], "--version");
    assert_eq!(calls(0, named.env("WASM_ASYNCIFY_WASM_OPT", folder.path("real/wasm-opt"))), "--version \n");

    let before = folder.read("in.wasm");
    calls(1, both("--asyncify -O2 in.wasm -o in.wasm").env("STATUS", "7"));
    let (_, message) =
        folder.exit_with(1, &mut wasm_opt(&folder, &["ours"], "--asyncify -O2 in.wasm -o in.wasm"));
    assert!(message.contains("WASM_ASYNCIFY_WASM_OPT") && folder.read("in.wasm") == before);
}

//! Builds the C and C++ programs of the tests, and runs them.

use std::path::PathBuf;
use std::process::Command;

use super::folder::Folder;

pub const WASI: &str = "--target=wasm32-wasi --sysroot=/usr -Wl,--allow-undefined";
pub const BARE: &str =
    "--target=wasm32 -nostdlib -Wl,--no-entry,--allow-undefined,--export-dynamic -fvisibility=default";

pub fn program(name: &str) -> PathBuf {
    super::root().join("tests/programs").join(name)
}

impl Folder {
    /// Runs a program in the folder, and returns what it prints. `arguments` are separated by spaces.
    #[track_caller]
    pub fn run(&self, program: impl Into<PathBuf>, arguments: &str) -> String {
        let mut command = Command::new(program.into());
        String::from_utf8(self.exit_with(0, command.args(arguments.split_whitespace())).0).unwrap()
    }

    /// Copies a file of tests/programs into the folder.
    pub fn add(&self, name: &str) -> &Self {
        std::fs::copy(program(name), self.path(name)).unwrap();
        self
    }

    #[track_caller]
    pub fn clang(&self, arguments: &str) {
        let include = super::root().join("include");
        let mut command = Command::new("clang-19");
        command.arg("-I").arg(&include);
        if arguments.contains("wasi") {
            command.arg("-I").arg(include.join("setjmp"));
        }
        self.exit_with(0, command.args(arguments.split_whitespace()));
    }

    /// Rewrites a WASI program, runs it, and returns what it prints.
    #[track_caller]
    pub fn run_rewritten(&self, file: &str, flags: &str) -> String {
        self.succeed(&format!("{file} {flags} -o rewritten.wasm"));
        String::from_utf8(self.succeed("run rewritten.wasm").0).unwrap()
    }
}

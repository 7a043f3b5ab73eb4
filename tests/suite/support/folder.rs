//! A temporary folder in which the `wasm-asyncify` command is run.

use std::path::PathBuf;
use std::process::Command;

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn with(files: &[(&str, &[u8])]) -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, contents)| std::fs::write(folder.path(name), contents).unwrap());
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// `arguments` are separated by spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wasm-asyncify"));
        command.args(arguments.split_whitespace()).current_dir(self.0.path());
        command
    }

    /// Returns standard output and standard error.
    #[track_caller]
    pub fn exit_with(&self, code: i32, command: &mut Command) -> (Vec<u8>, String) {
        let output = command.current_dir(self.0.path()).output().unwrap();
        let errors = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(
            output.status.code(),
            Some(code),
            "{command:?}: {errors}{}",
            String::from_utf8_lossy(&output.stdout)
        );
        (output.stdout, errors)
    }

    #[track_caller]
    pub fn succeed(&self, arguments: &str) -> (Vec<u8>, String) {
        self.exit_with(0, &mut self.command(arguments))
    }

    /// Returns the message.
    #[track_caller]
    pub fn fail(&self, arguments: &str) -> String {
        self.exit_with(1, &mut self.command(arguments)).1
    }
}

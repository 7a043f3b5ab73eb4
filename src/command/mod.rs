//! The commands that the binary and `npx wasm-asyncify` share. Each brings its own [`System`].

mod arguments;
mod explain;
mod rewrite;

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
pub use arguments::read_list;
pub use explain::Explain;
pub use rewrite::Rewrite;

use crate::Progress;

/// Files and a terminal. The path `-` stands for standard input or output.
pub trait System: Sync {
    /// Reads a whole file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Replaces a file in one step, so that a failure leaves the old one as it was.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Prints a line on standard error.
    fn tell(&self, line: &str);
    /// Shows how far a long rewrite has got, or with `None` that it has ended.
    fn show(&self, _: Option<Progress>) {}
}

/// Rewrites a WebAssembly module so that it can suspend its call stack and resume it.
#[derive(clap::Parser)]
#[command(
    name = "wasm-asyncify",
    version,
    arg_required_else_help = true,
    args_conflicts_with_subcommands = true
)]
#[command(
    after_help = "A LIST is patterns separated by commas, or @FILE with one a line. * matches any text."
)]
pub struct Command<S: clap::Subcommand> {
    /// What to do instead of a rewrite.
    #[command(subcommand)]
    pub subcommand: Option<S>,
    /// The rewrite.
    #[command(flatten)]
    pub rewrite: Rewrite,
}

/// [`System::read`], with the path in the error.
pub fn read(system: &dyn System, path: &Path) -> Result<Vec<u8>> {
    system.read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// [`System::write`], with the path in the error.
pub fn write(system: &dyn System, path: &Path, bytes: &[u8]) -> Result<()> {
    let name = if path == Path::new("-") { "the output".into() } else { path.to_string_lossy() };
    system.write(path, bytes).with_context(|| format!("cannot write {name}"))
}

/// Reads a file of text.
pub fn read_text(system: &dyn System, path: &Path) -> Result<String> {
    String::from_utf8(read(system, path)?).with_context(|| format!("{} is not UTF-8", path.display()))
}

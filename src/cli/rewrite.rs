//! The main command: rewrite one module.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use wasm_asyncify::arguments::Arguments;
use wasm_asyncify::{Options, Output, Progress};

use crate::files;

/// A smaller module is done before a progress bar could be read.
const PROGRESS_BYTES: usize = 4 << 20;

#[derive(clap::Args)]
pub struct Rewrite {
    /// The module, binary or WAT; - for standard input
    #[arg(default_value = "-", hide_default_value = true)]
    input: PathBuf,
    /// Where to write the result, which may be the input [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    /// Print no summary
    #[arg(short, long)]
    quiet: bool,
    #[command(flatten)]
    arguments: Arguments,
}

impl Rewrite {
    pub fn run(self) -> Result<()> {
        let options = self.arguments.options(&files::read_text)?;
        let output = rewrite(&files::read(&self.input)?, &options, self.quiet)?;
        files::write(&self.output, &output.wasm)?;
        // The work is done, so a closed standard error is no reason to fail.
        let mut stderr = std::io::stderr();
        output.report.warnings.iter().for_each(|warning| _ = writeln!(stderr, "warning: {warning}"));
        if !self.quiet {
            _ = writeln!(stderr, "{}", output.report);
        }
        Ok(())
    }
}

fn rewrite(module: &[u8], options: &Options, quiet: bool) -> Result<Output> {
    if quiet || module.len() < PROGRESS_BYTES {
        return Ok(wasm_asyncify::rewrite(module, options)?);
    }
    // It draws only on a terminal.
    let bar = ProgressBar::new(1).with_style(ProgressStyle::with_template("{msg:9} {wide_bar} {elapsed}")?);
    let output = wasm_asyncify::rewrite_with_progress(module, options, &|progress| match progress {
        Progress::Analysing => bar.set_message("analysing"),
        Progress::Rewriting { done: 1, total } => {
            bar.set_length(total as u64);
            bar.set_message("rewriting");
        }
        Progress::Rewriting { done, .. } => bar.set_position(done as u64),
        Progress::Writing => bar.set_message("writing"),
    });
    bar.finish_and_clear();
    Ok(output?)
}

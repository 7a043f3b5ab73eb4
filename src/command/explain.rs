//! The command that says what a rewrite would cost, and why.

use std::path::PathBuf;

use anyhow::Result;

use super::arguments::Arguments;
use super::{System, read, write};

/// Show what is instrumented, why, and at what cost
#[derive(clap::Args)]
pub struct Explain {
    /// The module before its rewrite; - for standard input
    input: PathBuf,
    /// Print the shortest chain of calls from this function to a suspension
    #[arg(long, value_name = "FUNCTION", conflicts_with = "html")]
    why: Option<String>,
    /// Print everything as JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Print one self-contained page, with a treemap
    #[arg(long)]
    html: bool,
    /// How many rows each table of the text has
    #[arg(long, value_name = "ROWS", default_value_t = 20)]
    top: usize,
    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    output: PathBuf,
    #[command(flatten)]
    arguments: Arguments,
}

impl Explain {
    /// Carries the command out.
    pub fn run(self, system: &dyn System) -> Result<()> {
        let explanation = crate::explain(&read(system, &self.input)?, &self.arguments.options(system)?)?;
        explanation
            .output
            .report
            .warnings
            .iter()
            .for_each(|warning| system.tell(&format!("warning: {warning}")));
        let text = match (&self.why, self.json) {
            (Some(function), true) => serde_json::to_string_pretty(&explanation.why(function)?)? + "\n",
            (Some(function), false) => explanation.why(function)?.to_string(),
            (None, true) => serde_json::to_string_pretty(&explanation)? + "\n",
            (None, false) if self.html => {
                explanation.html(&self.input.file_name().unwrap_or_default().to_string_lossy())
            }
            (None, false) => explanation.text(self.top),
        };
        write(system, &self.output, text.as_bytes())
    }
}

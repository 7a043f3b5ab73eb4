//! The main command: rewrite one module.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::arguments::Arguments;
use super::{System, read, read_text, write};
use crate::SourceMap;

/// A smaller module is done before a progress bar could be read.
const PROGRESS_BYTES: usize = 4 << 20;

/// Rewrites one module.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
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
    /// The input's source map [default: the file beside it that it names]
    #[arg(long, value_name = "FILE")]
    input_source_map: Option<PathBuf>,
    /// Where to write the output's source map [default: the output's name and .map]
    #[arg(long, value_name = "FILE")]
    output_source_map: Option<PathBuf>,
    #[command(flatten)]
    arguments: Arguments,
}

impl Rewrite {
    /// Carries the command out.
    pub fn run(self, system: &dyn System) -> Result<()> {
        let mut options = self.arguments.options(system)?;
        let module = read(system, &self.input)?;
        let map_path = self
            .output_source_map
            .clone()
            .or_else(|| (self.output != Path::new("-")).then(|| self.output.with_added_extension("map")));
        options.source_map = self.source_map(system, &module, map_path.as_deref())?;

        let shows_progress = !self.quiet && module.len() >= PROGRESS_BYTES;
        let output = crate::rewrite_with_progress(&module, &options, &|progress| {
            if shows_progress {
                system.show(Some(progress));
            }
        });
        system.show(None);
        let output = output?;

        write(system, &self.output, &output.wasm)?;
        if let (Some(path), Some(map)) = (map_path, &output.source_map) {
            write(system, &path, map.as_bytes())?;
        }
        output.report.warnings.iter().for_each(|warning| system.tell(&format!("warning: {warning}")));
        if !self.quiet {
            system.tell(&output.report.to_string());
        }
        Ok(())
    }

    fn source_map(
        &self,
        system: &dyn System,
        module: &[u8],
        output: Option<&Path>,
    ) -> Result<Option<SourceMap>> {
        let url = crate::write::source_map_url(module);
        let url = url.map(|url| url.split_at(url.rfind('/').map_or(0, |slash| slash + 1)));
        let json = match (&self.input_source_map, url, output) {
            (Some(path), ..) => read_text(system, path)?,
            // Without its map the module loses the URL, and there is a warning.
            (None, Some((_, name)), Some(_))
                if let Ok(json) = read_text(system, &self.input.with_file_name(name)) =>
            {
                json
            }
            _ => return Ok(None),
        };
        let name = output.and_then(Path::file_name).context("the source map needs --output-source-map")?;
        let folder = url.map_or("", |(folder, _)| folder);
        Ok(Some(SourceMap { json, url: Some(format!("{folder}{}", name.to_string_lossy())) }))
    }
}

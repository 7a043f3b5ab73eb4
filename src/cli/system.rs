//! The real files and the real terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;
use std::sync::OnceLock;

use indicatif::{ProgressBar, ProgressStyle};
use wasm_asyncify::Progress;
use wasm_asyncify::command::System;
use wasm_asyncify::limits::MODULE_BYTES;

#[derive(Default)]
pub struct Native {
    bar: OnceLock<ProgressBar>,
}

impl System for Native {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let (source, size): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        if size > MODULE_BYTES {
            return Err(io::Error::other(format!(
                "its size in bytes is {size}, over the limit of {MODULE_BYTES}"
            )));
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // One byte more is enough for the rewriter to refuse it.
        source.take(MODULE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        if path != Path::new("-") {
            return wasm_asyncify::files::replace(path, bytes, false);
        }
        let mut stdout = io::stdout();
        if stdout.is_terminal() && bytes.starts_with(b"\0") {
            return Err(io::Error::other("it is binary: give a file with -o, or redirect it"));
        }
        stdout.write_all(bytes).and_then(|()| stdout.flush())
    }

    fn tell(&self, line: &str) {
        // A closed standard error is no reason to fail.
        _ = writeln!(io::stderr(), "{line}");
    }

    fn show(&self, progress: Option<Progress>) {
        let Some(progress) = progress else {
            return self.bar.get().into_iter().for_each(ProgressBar::finish_and_clear);
        };
        // It draws only on a terminal.
        let bar = self.bar.get_or_init(|| {
            let style = ProgressStyle::with_template("{msg:9} {wide_bar} {elapsed}");
            ProgressBar::new(1).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
        });
        match progress {
            Progress::Analysing => bar.set_message("analysing"),
            Progress::Rewriting { done: 1, total } => {
                bar.set_length(total as u64);
                bar.set_message("rewriting");
            }
            Progress::Rewriting { done, .. } => bar.set_position(done as u64),
            Progress::Writing => bar.set_message("writing"),
        }
    }
}

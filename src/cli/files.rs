//! Reads and writes the files that the user names. `-` is standard input or output.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, bail};
use wasm_asyncify::limits::MODULE_BYTES;

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let read = || -> Result<Vec<u8>> {
        let (source, size): (Box<dyn Read>, _) = if is_standard(path) {
            (Box::new(io::stdin()), 0)
        } else {
            let file = File::open(path)?;
            let size = file.metadata()?.len();
            (Box::new(file), size)
        };
        if size > MODULE_BYTES {
            bail!("its size in bytes is {size}, over the limit of {MODULE_BYTES}");
        }
        let mut bytes = Vec::with_capacity(size as usize + 1);
        // One byte more is enough for the rewriter to refuse it.
        source.take(MODULE_BYTES + 1).read_to_end(&mut bytes)?;
        Ok(bytes)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

pub fn read_text(path: &str) -> io::Result<String> {
    fs::read_to_string(path)
}

/// Replaces a file in one step, so that a failure leaves the old one as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    if is_standard(path) {
        if io::stdout().is_terminal() {
            bail!("the output is binary: give a file with -o, or redirect it");
        }
        let mut stdout = io::stdout();
        return stdout.write_all(bytes).and_then(|()| stdout.flush()).context("cannot write the output");
    }
    replace(path, bytes).with_context(|| format!("cannot write {}", path.display()))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe cannot be renamed over.
        return fs::write(path, bytes);
    }
    // Through a symbolic link, it is the target that is replaced.
    let path = if existing.is_some() { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let directory = path.parent().unwrap_or(&path);
    // Created as any file is, so that it has the usual permissions.
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    file.write_all(bytes)?;
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}

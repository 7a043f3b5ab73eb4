//! Writes files so that a failure leaves the old one as it was.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

/// Replaces a file in one step. If it `must_last`, it is on the disk before the old one goes.
pub fn replace(path: &Path, bytes: &[u8], must_last: bool) -> io::Result<()> {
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
    if let Some(metadata) = existing {
        file.as_file().set_permissions(metadata.permissions())?;
    }
    file.write_all(bytes)?;
    if must_last {
        file.as_file().sync_all()?;
    }
    file.persist(&path)?;
    Ok(())
}

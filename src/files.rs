//! Writes files so that a failure leaves the old one as it was.

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// Replaces a file in one step. If it `must_last`, it is on the disk before the old one goes.
pub fn replace(path: &Path, bytes: &[u8], must_last: bool) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|metadata| !metadata.is_file()) {
        // A device or a pipe cannot be renamed over.
        return fs::write(path, bytes);
    }
    let target = target(path)?;
    let (directory, prefix) = drafts(&target);
    // Created as any file is, so that it has the usual permissions.
    let mut draft =
        tempfile::Builder::new().prefix(&prefix).make_in(directory, |path| File::create_new(path))?;
    if let Some(metadata) = existing {
        draft.as_file().set_permissions(metadata.permissions())?;
    }
    draft.write_all(bytes)?;
    if must_last {
        draft.as_file().sync_all()?;
    }
    draft.persist(&target)?;
    Ok(())
}

/// Removes what a process left behind that was killed while it replaced `path`.
pub fn remove_drafts(path: &Path) -> io::Result<()> {
    let target = target(path)?;
    let (directory, prefix) = drafts(&target);
    let mut drafts = fs::read_dir(directory)?
        .flatten()
        .filter(|entry| entry.file_name().as_encoded_bytes().starts_with(prefix.as_bytes()));
    drafts.try_for_each(|draft| fs::remove_file(draft.path()))
}

/// Through a symbolic link, it is the target that is replaced.
fn target(path: &Path) -> io::Result<PathBuf> {
    if path.exists() { fs::canonicalize(path) } else { std::path::absolute(path) }
}

/// Where a file's drafts are, and how their names start. Its own name may be too long to add to.
fn drafts(target: &Path) -> (&Path, String) {
    let name = rustc_hash::FxBuildHasher.hash_one(target.file_name());
    (target.parent().unwrap_or(target), format!(".draft-{name:016x}-"))
}

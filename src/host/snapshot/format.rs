//! The bytes of a snapshot: a header, compressed blocks, and a checksum.

use std::io::{Read, Write};

use flate2::Compression;
use flate2::bufread::ZlibDecoder;
use flate2::write::ZlibEncoder;
use sha2::{Digest, Sha256};
use wasmtime::Result;

use super::manifest::Manifest;
use super::{PAGE, Snapshot, invalid};
use crate::parallel;

const MAGIC: &[u8; 8] = b"ASYNSNAP";
const VERSION: u32 = 1;
/// The magic, the version, the file's length and the module's hash.
pub(super) const HEADER_BYTES: usize = 8 + 4 + 8 + 32;
/// The most pages in one block. Blocks are compressed in parallel.
pub(super) const RUN_PAGES: usize = 16;

pub(super) fn encode(snapshot: &Snapshot) -> Result<Vec<u8>> {
    let manifest = serde_json::to_vec(&snapshot.manifest)?;
    let blocks: Vec<_> = [&manifest, &snapshot.frames].into_iter().chain(&snapshot.runs).collect();
    let compressed = parallel::try_map(&blocks, |block| {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(block).and_then(|()| encoder.finish())
    })?;

    let length =
        HEADER_BYTES + compressed.iter().map(|block| 8 + block.len()).sum::<usize>() + Sha256::output_size();
    let mut bytes = Vec::with_capacity(length);
    for part in [&MAGIC[..], &VERSION.to_le_bytes(), &(length as u64).to_le_bytes(), &snapshot.module_hash] {
        bytes.extend_from_slice(part);
    }
    for (block, compressed) in blocks.iter().zip(compressed) {
        bytes.extend(u32::try_from(block.len())?.to_le_bytes());
        bytes.extend(u32::try_from(compressed.len())?.to_le_bytes());
        bytes.extend(compressed);
    }
    bytes.extend(Sha256::digest(&bytes));
    Ok(bytes)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk().ok_or_else(|| invalid("it is truncated"))?;
    *bytes = rest;
    Ok(*taken)
}

/// Checks all that the start of a file of `length` bytes can show. Returns the module's hash.
pub(super) fn check_header(mut bytes: &[u8], length: u64, module: &[u8]) -> Result<[u8; 32]> {
    if bytes.is_empty() || !MAGIC.starts_with(&bytes[..bytes.len().min(MAGIC.len())]) {
        return Err(invalid("the file is not a snapshot"));
    }
    take::<8>(&mut bytes)?;
    let version = u32::from_le_bytes(take(&mut bytes)?);
    if version != VERSION {
        return Err(invalid(format!(
            "it has format version {version}, and this release reads up to {VERSION}"
        )));
    }
    let (expected, hash) = (u64::from_le_bytes(take(&mut bytes)?), take(&mut bytes)?);
    if length != expected {
        let cause = if length < expected { "is truncated" } else { "has been altered" };
        return Err(invalid(format!("it {cause}: it has {length} bytes rather than {expected}")));
    }
    if hash != <[u8; 32]>::from(Sha256::digest(module)) {
        return Err(invalid("it was taken of another module"));
    }
    Ok(hash)
}

pub(super) fn decode(bytes: &[u8], module_hash: [u8; 32]) -> Result<Snapshot> {
    let checked =
        bytes.split_last_chunk::<32>().filter(|(checked, sum)| Sha256::digest(checked)[..] == sum[..]);
    let rest = checked.and_then(|(checked, _)| checked.get(HEADER_BYTES..));
    let mut rest = rest.ok_or_else(|| invalid("it has been altered: its checksum is wrong"))?;
    let mut blocks = Vec::new();
    while !rest.is_empty() {
        let (size, compressed) = (u32::from_le_bytes(take(&mut rest)?), u32::from_le_bytes(take(&mut rest)?));
        blocks.push((
            size as usize,
            rest.split_off(..compressed as usize).ok_or_else(|| invalid("a block is cut short"))?,
        ));
    }
    let [manifest, frames, runs @ ..] = &blocks[..] else { return Err(invalid("it has too few blocks")) };

    let manifest: Manifest = serde_json::from_slice(&inflate(manifest)?).map_err(invalid)?;
    let frame_bytes = manifest.tasks.iter().fold(0, |sum: usize, task| sum.saturating_add(task.frame_bytes));
    let fits = |(&(memory, first), &(size, _)): (&(usize, u64), &(usize, _))| {
        let pages = manifest.memories.get(memory).map_or(0, |&pages| pages.saturating_sub(first));
        size > 0 && size % PAGE == 0 && (size / PAGE) as u64 <= pages.min(RUN_PAGES as u64)
    };
    let is_ordered = manifest
        .runs
        .windows(2)
        .zip(runs)
        .all(|(pair, run)| (pair[0].0, pair[0].1.saturating_add((run.0 / PAGE) as u64)) <= pair[1]);
    if frame_bytes != frames.0
        || manifest.runs.len() != runs.len()
        || !is_ordered
        || !manifest.runs.iter().zip(runs).all(fits)
    {
        return Err(invalid("its blocks do not match its manifest"));
    }
    Ok(Snapshot { module_hash, manifest, frames: inflate(frames)?, runs: parallel::try_map(runs, inflate)? })
}

/// Room is taken as the data really comes, past the size of a run, so a false size costs nothing.
fn inflate(&(size, compressed): &(usize, &[u8])) -> Result<Vec<u8>> {
    let mut block = Vec::with_capacity(size.min(RUN_PAGES * PAGE) + 1);
    ZlibDecoder::new(compressed).take(size as u64 + 1).read_to_end(&mut block).map_err(invalid)?;
    if block.len() == size { Ok(block) } else { Err(invalid("a block has the wrong size")) }
}

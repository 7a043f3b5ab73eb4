//! Reads saved stacks: which functions are on them.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use wasmparser::BinaryReader;

use crate::{Error, Result, abi, demangle, read};

/// One activation on a saved stack.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Frame {
    /// The function's index, which is the same before and after the rewrite.
    pub function: u32,
    /// Its name in the name section. The frame displays it demangled.
    pub name: Option<String>,
    /// Which of the function's calls that may suspend it is in.
    pub site: u32,
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} (function {})", demangle::readable(name), self.function),
            None => write!(f, "function {}", self.function),
        }
    }
}

/// Decodes the saved stacks of one module, and remembers every function that it has seen on them.
#[derive(Clone, Debug)]
pub struct Backtraces {
    most_sites: u32,
    frame_words: Vec<u32>,
    names: BTreeMap<u32, String>,
    seen: BTreeSet<u32>,
}

impl Backtraces {
    /// Takes a rewritten module.
    pub fn new(module: &[u8]) -> Result<Backtraces> {
        let mut frames =
            BinaryReader::new(read::custom_section(module, abi::FRAMES_SECTION).unwrap_or_default(), 0);
        let most_sites = frames.read_var_u32().unwrap_or(0);
        let frame_words: Vec<_> = std::iter::from_fn(|| frames.read_var_u32().ok()).collect();
        let names = read::function_names(module).map(|(function, name)| (function, name.into())).collect();
        if frame_words.is_empty() {
            return Err(Error::NotRewritten);
        }
        Ok(Backtraces { most_sites, frame_words, names, seen: BTreeSet::new() })
    }

    /// Decodes the bytes of a buffer from its start to its position. The innermost frame comes first.
    pub fn decode(&mut self, mut saved: &[u8]) -> Result<Vec<Frame>> {
        let count = self.frame_words.len() as u32;
        let mut frames = Vec::new();
        while !saved.is_empty() {
            let word = !u32::from_le_bytes(*saved.last_chunk().ok_or(Error::NotAStack)?);
            let function = word % count;
            let bytes = (self.frame_words[function as usize] as usize).saturating_mul(4);
            let is_frame = bytes > 0 && word / count < self.most_sites;
            saved = &saved[..saved.len().checked_sub(bytes).filter(|_| is_frame).ok_or(Error::NotAStack)?];
            frames.push(Frame { function, name: self.names.get(&function).cloned(), site: word / count });
        }
        self.seen.extend(frames.iter().map(|frame| frame.function));
        frames.reverse();
        Ok(frames)
    }

    /// The functions seen so far, one a line, for `--only @file`.
    pub fn only_list(&self) -> String {
        // A name that a list cannot hold is given by its index.
        let fits = |name: &&String| crate::parse_list(name) == [name.as_str()];
        let pattern =
            |function: &u32| self.names.get(function).filter(fits).cloned().unwrap_or(function.to_string());
        self.seen.iter().map(|function| pattern(function) + "\n").collect()
    }
}

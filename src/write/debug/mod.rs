//! Keeps debug information right for the code as it has become.

pub(super) mod dwarf;
mod moves;
pub(super) mod source_map;

pub(super) use moves::{Moved, Moves};

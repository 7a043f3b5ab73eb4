//! Size limits: ours on the input, and the engines' on the output.

use crate::{Error, Result};

/// The largest module that browsers accept, and so the largest input.
pub const MODULE_BYTES: u64 = 1 << 30;
/// Locals of all functions together. A few bytes declare thousands, and each one takes memory.
pub(crate) const MODULE_LOCALS: u64 = 20_000_000;

// From the WebAssembly JavaScript interface, "Implementation-defined Limits".
pub(crate) const FUNCTIONS: u64 = 1_000_000;
pub(crate) const FUNCTION_BYTES: u64 = 7_654_321;
pub(crate) const FUNCTION_LOCALS: u64 = 50_000;

/// V8 refuses a longer `br_table`.
pub(crate) const BR_TABLE_ENTRIES: usize = 65_520;
/// V8's optimising compiler aborts the process if 65,536 branches meet at one label.
pub(crate) const BRANCHES_TO_LABEL: usize = 30_000;

pub(crate) fn check(size: u64, limit: u64, what: impl FnOnce() -> String) -> Result<()> {
    if size > limit {
        return Err(Error::Limit { what: what(), size, limit });
    }
    Ok(())
}

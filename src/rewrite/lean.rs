//! The original of a function that is split for `--optimize speed`: it can unwind, and leaves
//! rewinding to a copy. So its loops test nothing, and no resume point merges two values of a local.
//!
//! ```text
//! global.get $state
//! if  (arguments) call $copy  return  end
//! block $unwind (result i32)
//!   ...  call $f  (0)  global.get $state  br_if $unwind  drop
//!   ...  return
//! end
//! (save the frame)
//! ```

use super::Writer;
use crate::ir::{Body, Construct, Helper};
use crate::plan;

// These were chosen by measurement, for an output no larger than Binaryen's.
/// Small functions take the most time for their size, and V8 inlines one only while it stays small.
const MOST_INSTRUCTIONS: usize = 1200;
/// How many instructions of the copy each site and each saved local pays for.
const INSTRUCTIONS_PER_SITE: usize = 30;
const INSTRUCTIONS_PER_LOCAL: usize = 90;
/// Go puts a large switch in every function, and keeps little in locals.
const LEAST_LOCALS_IN_INTERPRETER: usize = 16;

/// Whether the gain is worth a copy of the function.
pub(super) fn pays(body: &Body, saved: &[bool]) -> bool {
    let locals = saved.iter().filter(|&&is_saved| is_saved).count();
    let has_merges = locals > 1 || body.labels.iter().any(Construct::is_region);
    let affordable = INSTRUCTIONS_PER_SITE * body.sites.len() + INSTRUCTIONS_PER_LOCAL * locals;
    has_merges && body.ops.len() <= affordable.min(MOST_INSTRUCTIONS)
        || locals >= LEAST_LOCALS_IN_INTERPRETER && plan::has_interpreter_loop(body)
}

impl Writer<'_> {
    pub(super) fn hand_rewind_to_copy(&mut self) {
        self.if_suspending();
        (0..self.encoder.body.params as u32).for_each(|param| self.encoder.get(param));
        self.encoder.code.call(Helper::Resumer(self.index)).sink().return_().end();
    }
}

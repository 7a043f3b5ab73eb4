//! Passes that come first, and leave a body with fewer kinds of thing in it.

pub(crate) mod checks;
pub(crate) mod legacy;
pub(crate) mod longjmp;
pub(crate) mod params;
pub(crate) mod preempt;
mod setjmp;
pub(crate) mod thunk;

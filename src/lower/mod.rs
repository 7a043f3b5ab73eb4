//! Passes that come first, and leave a body with fewer kinds of thing in it.

pub(crate) mod legacy;
pub(crate) mod params;
pub(crate) mod preempt;
pub(crate) mod thunk;

//! The names that a rewritten module shares with its host. docs/abi.md gives their meaning.

/// The module from which a runtime inside the guest imports the control functions.
pub const IMPORT_MODULE: &str = "asyncify";
/// What the name of every added export starts with.
pub const EXPORT_PREFIX: &str = "asyncify_";
/// The export of the memory that stacks are saved to, if the rewriter added or exported it.
pub const MEMORY: &str = "asyncify_memory";
/// The export that frees the references of an abandoned stack.
pub const RELEASE: &str = "asyncify_release";
/// The exported global that counts pause points down.
pub const COUNTER: &str = "asyncify_counter";
/// The exported table whose only slot is called when the counter reaches zero.
pub const PAUSE_TABLE: &str = "asyncify_pause";
/// What the name of every export for snapshots starts with.
pub const STATE_PREFIX: &str = "asyncify_state_";
/// The module from which dynamically linked modules import the shared globals.
pub const GLOBALS_MODULE: &str = "env";
/// The shared global that holds the state.
pub const STATE_GLOBAL: &str = "__asyncify_state";
/// The shared global that points at the buffer's header.
pub const DATA_GLOBAL: &str = "__asyncify_data";
/// The custom section that describes a rewritten module.
pub const SECTION: &str = "asyncify";
/// The custom section with the most sites in a function, and the size of each function's frame.
pub const FRAMES_SECTION: &str = "asyncify.frames";

/// One of the five functions that drive a suspension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Control {
    StartUnwind,
    StopUnwind,
    StartRewind,
    StopRewind,
    GetState,
}

impl Control {
    /// All five, in the order in which they are exported.
    pub const ALL: [Control; 5] =
        [Self::StartUnwind, Self::StopUnwind, Self::StartRewind, Self::StopRewind, Self::GetState];

    /// The name under which it is imported from [`IMPORT_MODULE`].
    pub fn name(self) -> &'static str {
        match self {
            Self::StartUnwind => "start_unwind",
            Self::StopUnwind => "stop_unwind",
            Self::StartRewind => "start_rewind",
            Self::StopRewind => "stop_rewind",
            Self::GetState => "get_state",
        }
    }

    /// The name under which it is exported.
    pub fn export(self) -> String {
        format!("{EXPORT_PREFIX}{}", self.name())
    }
}

//! What the user can choose.

/// How to rewrite a module. The defaults are safe: whatever might suspend is able to.
///
/// Lists hold patterns, in which `*` stands for any text. An import is matched as `module.name`.
/// A function is matched by its name in the name section, by a name under which it is exported,
/// or by its index. [`parse_list`](crate::parse_list) reads a list as the command line does.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// The imports that may suspend. `None` means all of them.
    pub imports: Option<Vec<String>>,
    /// Assume that no indirect call suspends, except in functions listed in `add` or `only`.
    pub ignore_indirect: bool,
    /// Assume that no function from outside the module gets into a table or a reference.
    pub closed_tables: bool,
    /// Functions to instrument even if they seem unable to suspend.
    pub add: Vec<String>,
    /// Instrument the callers of the functions in `add` as well.
    pub propagate_add: bool,
    /// Functions that are known not to suspend.
    pub remove: Vec<String>,
    /// Instrument these functions and no others.
    pub only: Option<Vec<String>>,
    /// The memory that stacks are saved to.
    pub memory: Memory,
    /// How the state is shared with dynamically linked modules.
    pub globals: Globals,
    /// Add pause points, so that the host can suspend code that calls no import.
    pub preempt: bool,
    /// Never translate legacy exceptions. Suspending inside a handler then traps.
    pub keep_legacy_exceptions: bool,
}

/// The memory that stacks are saved to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Memory {
    /// The module's only memory, or the one called `memory`, or else a new one.
    #[default]
    Default,
    /// The memory with this export name, import name, debug name or index.
    Named(String),
    /// A new memory, exported as `asyncify_memory`.
    Own {
        /// Its initial size, in pages of 64 KiB.
        pages: u32,
    },
}

/// Where the two globals that hold the state live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Globals {
    /// Inside the module.
    #[default]
    Private,
    /// Imported as `env.__asyncify_state` and `env.__asyncify_data`.
    Imported,
    /// Exported as `__asyncify_state` and `__asyncify_data`.
    Exported,
}

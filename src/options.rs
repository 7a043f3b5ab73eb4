//! What the user can choose.

use serde::Deserialize;

/// How to rewrite a module. The defaults are safe: whatever might suspend is able to.
///
/// Lists hold patterns, in which `*` stands for any text. An import is matched as `module.name`.
/// A function is matched by its name in the name section, by a name under which it is exported,
/// or by its index. [`parse_list`](crate::parse_list) reads a list as the command line does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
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
    /// Export that memory as `asyncify_memory`, for a host that could not reach it otherwise.
    pub export_memory: bool,
    /// The global that points at the top of a C or Rust program's shadow stack.
    pub stack_pointer: StackPointer,
    /// How the state is shared with dynamically linked modules.
    pub globals: Globals,
    /// Add pause points, so that the host can suspend code that calls no import.
    pub preempt: bool,
    /// Export the state that a snapshot needs. `preempt` does so too.
    pub snapshots: bool,
    /// Provide `setjmp` and `longjmp`, which the module imports from `env`.
    pub lower_setjmp: bool,
    /// Never translate legacy exceptions. Suspending inside a handler then traps.
    pub keep_legacy_exceptions: bool,
    /// Trap as soon as an unwind reaches a call that was assumed not to suspend.
    pub checks: bool,
    /// What to spend on run time.
    pub optimize: Optimize,
    /// The input's source map, to be brought up to date.
    pub source_map: Option<SourceMap>,
}

/// What matters more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "command", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Optimize {
    /// The smallest module
    #[default]
    Size,
    /// About half the slowdown, in a module about as large as Binaryen's
    Speed,
}

/// A module's source map.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SourceMap {
    /// Its text.
    pub json: String,
    /// Where the output says that its map is. `None` keeps what the input says.
    pub url: Option<String>,
}

/// The memory that stacks are saved to.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Memory {
    /// The module's only memory, or the one called `memory`, or else a new one.
    #[default]
    Default,
    /// A new memory, exported as `asyncify_memory`.
    Own {
        /// Its initial size, in pages of 64 KiB.
        pages: u32,
    },
    /// The memory with this export name, import name, debug name or index.
    #[serde(untagged)]
    Named(String),
}

/// The global that points at the top of the shadow stack.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StackPointer {
    /// The one called `__stack_pointer`, or else the only one that is used as LLVM uses it.
    #[default]
    Find,
    /// The module has no shadow stack.
    None,
    /// The one with this export name, import name, debug name or index.
    #[serde(untagged)]
    Named(String),
}

/// Where the two globals that hold the state live.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Globals {
    /// Inside the module.
    #[default]
    Private,
    /// Imported as `env.__asyncify_state` and `env.__asyncify_data`.
    Imported,
    /// Exported as `__asyncify_state` and `__asyncify_data`.
    Exported,
}

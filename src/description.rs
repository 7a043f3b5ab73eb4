//! What a rewritten module says about itself, in a custom section of JSON, to the hosts that we ship.
//!
//! It refers to imports and exports by name, so it stays true if an optimiser runs afterwards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Description {
    pub version: u32,
    /// The memory that stacks are saved to: its export name, or its import's module and name.
    /// Empty if the host cannot reach it.
    pub memory: Vec<String>,
    /// The size of an address in that memory.
    pub pointer: u32,
    /// The imports that may suspend, as `module.name`, unless all may.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub imports: Option<Vec<String>>,
    /// What a suspending import must return in JavaScript while it unwinds, unless 0 will do. There is
    /// a letter for each result: `0`, `n` for a BigInt, `r` for null, `f` for a function, `x` if none fits.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub results: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stack: Option<Stack>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub state: Option<State>,
}

/// What a snapshot has to hold besides the memories, tables and globals that are exported for it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub words: usize,
    /// The name of each thing that may hold a value which cannot be saved.
    pub blockers: Vec<String>,
    /// The first of those always does, so nothing is exported.
    pub is_blocked: bool,
}

/// How calls that overlap can share out the shadow stack.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stack {
    /// The size in bytes of a stack for one call.
    pub size: u64,
    /// How many of those the host may allocate.
    pub most: u64,
    /// How many bytes of a stack suspended calls may hold when another call starts below them.
    pub shared: u64,
    /// Whether the host may grow the memory for a stack: the guest would never learn of the pages.
    pub grow: bool,
}

/// What lists, hosts and snapshots call an import.
pub(crate) fn import_name(module: &str, name: &str) -> String {
    format!("{module}.{name}")
}

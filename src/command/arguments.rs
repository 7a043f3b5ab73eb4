//! The rewriting options as command-line arguments. Every command that rewrites shares them.

use anyhow::{Context, Result, ensure};

use super::{System, read_text};
use crate::{Globals, Memory, Optimize, Options, StackPointer, parse_list};

// The flags that make up `Options`. A doc comment here would become the help text.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "What may suspend")]
pub struct Arguments {
    /// Only these imports may suspend, as module.name [default: all]
    #[arg(long, value_name = "LIST", conflicts_with = "ignore_imports")]
    imports: Option<Vec<String>>,
    /// No import suspends
    #[arg(long)]
    ignore_imports: bool,
    /// No indirect call suspends, except in functions named by --add or --only
    #[arg(long)]
    ignore_indirect: bool,
    /// No function from outside the module gets into a table or a reference
    #[arg(long)]
    closed_tables: bool,
    /// Instrument these functions too
    #[arg(long, value_name = "LIST")]
    add: Vec<String>,
    /// Instrument the callers of the --add functions too
    #[arg(long)]
    propagate_add: bool,
    /// These functions do not suspend
    #[arg(long, value_name = "LIST")]
    remove: Vec<String>,
    /// Instrument these functions and no others
    #[arg(long, value_name = "LIST", conflicts_with_all = ["add", "remove"])]
    only: Option<Vec<String>>,
    /// Add pause points, so that the host can suspend code that calls no import
    #[arg(long)]
    preempt: bool,

    /// Save stacks to the memory with this name or index [default: memory]
    #[arg(long, value_name = "NAME", help_heading = "The rewritten module")]
    memory: Option<String>,
    /// Save stacks to a new memory, exported as asyncify_memory
    #[arg(long, value_name = "PAGES", num_args = 0..=1, require_equals = true, default_missing_value = "1")]
    #[arg(conflicts_with = "memory", help_heading = "The rewritten module")]
    own_memory: Option<u32>,
    /// Export the memory that stacks are saved to, as asyncify_memory
    #[arg(long, help_heading = "The rewritten module")]
    export_memory: bool,
    /// The global with this name or index, or none, is the stack pointer [default: __stack_pointer]
    #[arg(long, value_name = "NAME", help_heading = "The rewritten module")]
    stack_pointer: Option<String>,
    /// Import the state, for dynamic linking
    #[arg(long, conflicts_with = "export_globals", help_heading = "The rewritten module")]
    import_globals: bool,
    /// Export the state, for dynamic linking
    #[arg(long, help_heading = "The rewritten module")]
    export_globals: bool,
    /// Export the state that a snapshot needs; --preempt does so too
    #[arg(long, help_heading = "The rewritten module")]
    snapshots: bool,
    /// Provide setjmp and longjmp, which the module imports from env
    #[arg(long, help_heading = "The rewritten module")]
    lower_setjmp: bool,
    /// Never translate legacy exceptions to try_table; suspending in a handler then traps
    #[arg(long, help_heading = "The rewritten module")]
    keep_legacy_exceptions: bool,
    /// Trap as soon as an unwind reaches a call that was assumed not to suspend
    #[arg(long, help_heading = "The rewritten module")]
    checks: bool,
    /// What matters more
    #[arg(long, value_name = "GOAL", default_value = "size", help_heading = "The rewritten module")]
    optimize: Optimize,
}

impl Arguments {
    /// The options that the flags stand for.
    pub fn options(&self, system: &dyn System) -> Result<Options> {
        let list = |values: &Vec<String>| -> Result<Vec<String>> {
            let lists = values.iter().map(|value| read_list(system, value));
            Ok(lists.collect::<Result<Vec<_>>>()?.concat())
        };
        // An empty file would otherwise turn all instrumentation off without a word.
        let whole_list = |option: &str, values: &Option<Vec<String>>| {
            let patterns = values.as_ref().map(list).transpose()?;
            ensure!(
                patterns != Some(Vec::new()),
                "the list of {option} is empty; to rule out all imports, use --ignore-imports"
            );
            Ok(patterns)
        };
        Ok(Options {
            imports: if self.ignore_imports {
                Some(Vec::new())
            } else {
                whole_list("--imports", &self.imports)?
            },
            ignore_indirect: self.ignore_indirect,
            closed_tables: self.closed_tables,
            add: list(&self.add)?,
            propagate_add: self.propagate_add,
            remove: list(&self.remove)?,
            only: whole_list("--only", &self.only)?,
            memory: match (&self.memory, self.own_memory) {
                (Some(name), _) => Memory::Named(name.clone()),
                (None, Some(pages)) => Memory::Own { pages },
                (None, None) => Memory::Default,
            },
            export_memory: self.export_memory,
            stack_pointer: match self.stack_pointer.as_deref() {
                None => StackPointer::Find,
                Some("none") => StackPointer::None,
                Some(name) => StackPointer::Named(name.into()),
            },
            globals: match (self.import_globals, self.export_globals) {
                (true, _) => Globals::Imported,
                (false, true) => Globals::Exported,
                (false, false) => Globals::Private,
            },
            preempt: self.preempt,
            keep_legacy_exceptions: self.keep_legacy_exceptions,
            snapshots: self.snapshots,
            lower_setjmp: self.lower_setjmp,
            checks: self.checks,
            optimize: self.optimize,
            source_map: None,
        })
    }
}

/// The patterns of a list that is given in place or as `@file`.
pub fn read_list(system: &dyn System, value: &str) -> Result<Vec<String>> {
    let Some(path) = value.strip_prefix('@') else { return Ok(parse_list(value)) };
    Ok(parse_list(&read_text(system, path.as_ref()).context("cannot read the list")?))
}

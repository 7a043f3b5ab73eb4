//! Does what Binaryen's `--asyncify` pass does, given its arguments, and reports in its words.

use std::path::Path;

use anyhow::{Context, Result};
use wasm_asyncify::command::{System, read_list, write};
use wasm_asyncify::explain::Cause;
use wasm_asyncify::{Globals, Memory, Optimize, Options, Output, SourceMap, Warning};

pub fn asyncify(
    system: &dyn System,
    module: &[u8],
    arguments: &[(String, String)],
    source_map: Option<SourceMap>,
) -> Result<Output> {
    let options = Options { source_map, ..options(system, arguments)? };
    let output = if arguments.iter().any(|(name, _)| name == "verbose") {
        let explanation = wasm_asyncify::explain(module, &options)?;
        let lines = explanation.functions.iter().filter_map(|function| {
            let cause = match function.cause? {
                Cause::Import => "is an import that can change the state".into(),
                cause => format!("can change the state: {}", explanation.describe(cause)),
            };
            Some(format!("[asyncify] {} {cause}\n", function.label))
        });
        write(system, Path::new("-"), lines.collect::<String>().as_bytes())?;
        explanation.output
    } else {
        wasm_asyncify::rewrite(module, &options)?
    };
    for warning in &output.report.warnings {
        match warning {
            // Toolchains list every import that could suspend, whether the module has it or not.
            Warning::Unmatched { list: "imports", .. } => {}
            Warning::Unmatched { list, pattern, nearest } => {
                let advice =
                    nearest.as_ref().map_or(String::new(), |name| format!(" (did you mean {name:?}?)"));
                system.tell(&format!(
                    "warning: Asyncify {list}list contained a non-matching pattern: {pattern}{advice}"
                ));
            }
            other => system.tell(&format!("warning: {other}")),
        }
    }
    Ok(output)
}

fn options(system: &dyn System, arguments: &[(String, String)]) -> Result<Options> {
    let mut options = Options::default();
    let (mut ignores_imports, mut has_own_memory, mut pages) = (false, false, 1);
    for (name, value) in arguments {
        let list = || read_list(system, value);
        let some_list = || list().map(|list| Some(list).filter(|list| !list.is_empty()));
        match name.as_str() {
            "imports" => options.imports = some_list()?,
            "ignore-imports" => ignores_imports = true,
            "ignore-indirect" => options.ignore_indirect = true,
            "removelist" | "blacklist" => options.remove = list()?,
            "addlist" => options.add = list()?,
            "propagate-addlist" => options.propagate_add = true,
            "onlylist" | "whitelist" => options.only = some_list()?,
            "asserts" => options.checks = true,
            "memory" => options.memory = Memory::Named(value.clone()),
            "in-secondary-memory" => has_own_memory = true,
            "secondary-memory-size" => {
                pages = value.parse().context("asyncify-secondary-memory-size is no number")?
            }
            "import-globals" | "relocatable" => options.globals = Globals::Imported,
            "export-globals" => options.globals = Globals::Exported,
            "verbose" | "ignore-unwind-from-catch" => {}
            // Binaryen has none of these three.
            "preempt" => options.preempt = true,
            "keep-legacy-exceptions" => options.keep_legacy_exceptions = true,
            "optimize-speed" => options.optimize = Optimize::Speed,
            _ => system.tell(&format!("warning: the pass argument asyncify-{name} is not known")),
        }
    }
    if ignores_imports {
        options.imports.get_or_insert_default();
    }
    if has_own_memory {
        options.memory = Memory::Own { pages };
    }
    Ok(options)
}

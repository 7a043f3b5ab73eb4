//! Rewrites a WebAssembly module so that it can suspend its call stack into linear memory, and
//! resume it. The result has the interface of Binaryen's Asyncify, so existing runtimes drive it.
//!
//! ```
//! use wasm_asyncify::{Options, rewrite};
//!
//! let module = r#"(module
//!     (import "env" "sleep" (func $sleep (param i32)))
//!     (import "env" "log" (func $log (param i32)))
//!     (memory (export "memory") 1)
//!     (func (export "nap") (call $sleep (i32.const 100)))
//!     (func (export "greet") (call $log (i32.const 1))))"#;
//!
//! let options = Options { imports: Some(vec!["env.sleep".into()]), ..Options::default() };
//! let output = rewrite(module.as_bytes(), &options)?;
//! assert!(output.wasm.starts_with(b"\0asm"));
//! assert_eq!(output.report.instrumented, 1);
//! # Ok::<(), wasm_asyncify::Error>(())
//! ```

#![warn(missing_docs)]

pub mod abi;
mod analyse;
pub mod backtrace;
#[cfg(feature = "command")]
pub mod command;
mod context;
mod demangle;
mod description;
mod error;
pub mod explain;
#[cfg(any(feature = "cli", feature = "host"))]
#[doc(hidden)]
pub mod files;
#[cfg(feature = "host")]
pub mod host;
mod ir;
mod layout;
pub mod limits;
mod list;
mod lower;
mod options;
mod parallel;
mod plan;
mod read;
mod report;
mod rewrite;
mod runtime;
mod write;

use std::sync::atomic::{AtomicUsize, Ordering};

use context::Context;
pub use error::{Error, Location, Result, Warning};
pub use list::parse_list;
pub use options::{Globals, Memory, Optimize, Options, SourceMap, StackPointer};
pub use report::{Progress, Report};

/// A rewritten module.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Output {
    /// The module in its binary form. It has been validated.
    pub wasm: Vec<u8>,
    /// Its source map, if the input's was given.
    pub source_map: Option<String>,
    /// What was done to it.
    pub report: Report,
}

/// Rewrites a module, given in its binary or its text form.
///
/// The same input and options give the same bytes, on any number of threads.
pub fn rewrite(module: &[u8], options: &Options) -> Result<Output> {
    rewrite_with_progress(module, options, &|_| {})
}

/// Like [`rewrite`], and calls `progress` as the work goes on, from any thread.
pub fn rewrite_with_progress(
    module: &[u8],
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
) -> Result<Output> {
    Ok(pipeline(module, options, progress, |_, _, _| ())?.0)
}

/// Rewrites a module, and says what was instrumented, why, and at what cost.
pub fn explain(module: &[u8], options: &Options) -> Result<explain::Explanation> {
    let (output, findings) = pipeline(module, options, &|_| {}, explain::find)?;
    Ok(findings.with(output))
}

/// `inspect` sees everything that was decided.
fn pipeline<R>(
    module: &[u8],
    options: &Options,
    progress: &(dyn Fn(Progress) + Sync),
    inspect: impl FnOnce(&Context, &runtime::Needs, &write::Linked) -> R,
) -> Result<(Output, R)> {
    progress(Progress::Analysing);
    let binary = read::to_binary(module)?;
    let input = read::Input::read(&binary)?;
    let mut warnings = Vec::new();
    let parsed = read::parse(&input)?;
    let analysis = analyse::Analysis::new(&input, &parsed, options, &mut warnings)?;
    parallel::discard(parsed);

    let context = Context::new(&input, &analysis, options);
    let indices: Vec<_> = (input.imported_functions()..context.layout.function_count).collect();
    let done = AtomicUsize::new(0);
    let functions = parallel::try_map(&indices, |&index| {
        let function = match context.thunk(index) {
            Some(callee) => rewrite::thunk(&context, index, callee),
            None => rewrite::function(&context, index),
        };
        progress(Progress::Rewriting {
            done: done.fetch_add(1, Ordering::Relaxed) + 1,
            total: indices.len(),
        });
        function
    })?;

    progress(Progress::Writing);
    let needs = runtime::Needs::new(&context, &functions)?;
    let linked = write::link(&context, &needs, functions)?;
    let (wasm, source_map) = write::module(&context, &needs, &linked, &mut warnings)?;
    let report = Report {
        functions: input.bodies.len(),
        instrumented: input
            .defined_functions()
            .filter(|&function| analysis.is_instrumented(function))
            .count(),
        input_bytes: binary.len(),
        output_bytes: wasm.len(),
        translated_legacy_exceptions: analysis.translates_legacy_exceptions,
        features: write::added_features(&context, &linked),
        warnings,
    };
    Ok((Output { wasm, source_map, report }, inspect(&context, &needs, &linked)))
}

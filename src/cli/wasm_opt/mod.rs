//! Stands in for wasm-opt: does `--asyncify`, and has the real one do the passes before and after it.

mod line;
mod pass;
mod real;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use line::Line;
pub use real::{NAME, StandIn};
use wasm_asyncify::command::{System, read, read_text, write};
use wasm_asyncify::{SourceMap, abi};
use wasm_encoder::{RawSection, Section};

/// Passes that only remove sections. Alone, they need no wasm-opt.
const STRIP_NAMES: [&str; 2] = ["--strip", "--strip-debug"];

pub fn run(system: &dyn System, arguments: &[String]) -> Result<ExitCode> {
    if !arguments.iter().any(|argument| argument == "--asyncify") {
        let status = real::command()?.args(arguments).status()?;
        return Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)));
    }
    let line = Line::parse(arguments)?;
    let [before, after] = &line.passes;
    let mut stage = Stage {
        wasm: read(system, line.input.as_ref())?,
        map: line.input_map.as_ref().map(|path| read_text(system, path.as_ref())).transpose()?,
    };

    // Lists need the names, whether or not the caller wants them in the end.
    stage = stage.through(system, &line, before, true)?;
    let strips = |pass: &String| STRIP_NAMES.contains(&pass.as_str());
    let is_stripped = !line.keeps_names || after.iter().any(strips);
    stage.wasm = without(&stage.wasm, |name| {
        is_stripped && name.starts_with(".debug_") || line.output_map.is_none() && name == "sourceMappingURL"
    });
    let source_map = stage.map.map(|json| SourceMap { json, url: line.output_map_url.clone() });
    let output = pass::asyncify(system, &stage.wasm, &line.arguments, source_map)?;
    stage = Stage { wasm: output.wasm, map: output.source_map };

    let is_last = after.iter().all(strips);
    if is_stripped {
        stage.wasm = without(&stage.wasm, |name| name == abi::FRAMES_SECTION || is_last && name == "name");
    }
    if !is_last {
        // What the rewrite may have added. The real one reads the same from `target_features`.
        let features = output.report.features.iter().map(|feature| format!("--enable-{feature}"));
        stage = stage.through(
            system,
            &line,
            &features.chain(after.iter().cloned()).collect::<Vec<_>>(),
            line.keeps_names,
        )?;
    }

    match &line.output {
        Some(path) => write(system, path.as_ref(), &stage.wasm)?,
        None => system.tell("warning: no output file specified, not emitting output"),
    }
    if let (Some(path), Some(map)) = (&line.output_map, &stage.map) {
        write(system, path.as_ref(), map.as_bytes())?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The module between two steps, and its source map.
struct Stage {
    wasm: Vec<u8>,
    map: Option<String>,
}

impl Stage {
    /// Has the real wasm-opt run `passes`, if there are any.
    fn through(
        self,
        system: &dyn System,
        line: &Line,
        passes: &[String],
        keeps_names: bool,
    ) -> Result<Stage> {
        if passes.is_empty() {
            return Ok(self);
        }
        let folder = tempfile::tempdir()?;
        let [wasm, map]: [PathBuf; 2] = ["module.wasm", "module.map"].map(|name| folder.path().join(name));
        let mut command = real::command()?;
        command.args(&line.settings).args(passes).args(keeps_names.then_some("-g"));
        command.args([&wasm, Path::new("-o"), &wasm]);
        write(system, &wasm, &self.wasm)?;
        if let Some(json) = &self.map {
            write(system, &map, json.as_bytes())?;
            command.arg("--input-source-map").arg(&map).arg("--output-source-map").arg(&map);
            command.args(line.output_map_url.iter().map(|url| format!("--output-source-map-url={url}")));
        }
        let status = command.status()?;
        ensure!(status.success(), "the real wasm-opt failed ({status})");
        Ok(Stage { wasm: read(system, &wasm)?, map: self.map.map(|_| read_text(system, &map)).transpose()? })
    }
}

/// A module less some custom sections. What is no binary module is left for the rewriter to judge.
fn without(module: &[u8], is_unwanted: impl Fn(&str) -> bool) -> Vec<u8> {
    let mut kept = module.iter().take(8).copied().collect();
    for payload in wasmparser::Parser::new(0).parse_all(module) {
        match payload {
            Err(_) => return module.to_vec(),
            Ok(wasmparser::Payload::CustomSection(section)) if is_unwanted(section.name()) => {}
            Ok(payload) => {
                if let Some((id, Some(data))) =
                    payload.as_section().map(|(id, range)| (id, module.get(range)))
                {
                    RawSection { id, data }.append_to(&mut kept);
                }
            }
        }
    }
    kept
}

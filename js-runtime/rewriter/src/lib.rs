//! The rewriter as a wasm module. `../src/rewriter/run.ts` is the other side.

use std::io;
use std::path::Path;

use clap::Parser;
use wasm_asyncify::command::{Command, Explain, Rewrite, System};

#[link(wasm_import_module = "host")]
unsafe extern "C" {
    /// Copies the host's latest reply.
    fn take(address: *mut u8);
    /// These two return the length of their reply, inverted if it is an error's message.
    fn read_file(path: *const u8, length: usize) -> isize;
    fn write_file(path: *const u8, length: usize, data: *const u8, size: usize) -> isize;
    fn print(line: *const u8, length: usize);
}

fn reply(length: isize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; length.max(!length) as usize];
    // SAFETY: the host writes as many bytes as it has said.
    unsafe { take(bytes.as_mut_ptr()) };
    if length < 0 { Err(io::Error::other(String::from_utf8_lossy(&bytes))) } else { Ok(bytes) }
}

struct Host;

// SAFETY, for each call: the host only reads the slices that it is given.
impl System for Host {
    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let path = path.as_os_str().as_encoded_bytes();
        reply(unsafe { read_file(path.as_ptr(), path.len()) })
    }

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = path.as_os_str().as_encoded_bytes();
        reply(unsafe { write_file(path.as_ptr(), path.len(), bytes.as_ptr(), bytes.len()) }).map(drop)
    }

    fn tell(&self, line: &str) {
        unsafe { print(line.as_ptr(), line.len()) }
    }
}

#[derive(clap::Subcommand)]
enum Subcommand {
    Explain(Explain),
}

/// Takes the arguments as JSON, and returns the exit code.
#[unsafe(no_mangle)]
extern "C" fn command(length: isize) -> i32 {
    let arguments: Vec<String> =
        serde_json::from_slice(&reply(length).unwrap_or_default()).unwrap_or_default();
    let result = match Command::try_parse_from(arguments) {
        Ok(Command { subcommand: Some(Subcommand::Explain(explain)), .. }) => explain.run(&Host),
        Ok(Command { rewrite, .. }) => Rewrite::run(rewrite, &Host),
        Err(usage) if usage.use_stderr() => {
            Host.tell(usage.to_string().trim_end());
            return usage.exit_code();
        }
        Err(help) => Host.write(Path::new("-"), help.to_string().as_bytes()).map_err(Into::into),
    };
    result.inspect_err(|error| Host.tell(&format!("error: {error:#}"))).is_err().into()
}

/// Takes the options as JSON and reads the module. Writes `wasm`, and a `report` or an error there.
#[unsafe(no_mangle)]
extern "C" fn transform(length: isize) -> i32 {
    let run = || -> Result<String, Box<dyn std::error::Error>> {
        let options =
            serde_json::from_slice(&reply(length)?).map_err(|error| format!("bad options: {error}"))?;
        let output = wasm_asyncify::rewrite(&Host.read(Path::new("module"))?, &options)?;
        Host.write(Path::new("wasm"), &output.wasm)?;
        let warnings: Vec<_> = output.report.warnings.iter().map(ToString::to_string).collect();
        let mut report = serde_json::json!({ "summary": output.report.to_string(), "warnings": warnings });
        if let Some(map) = output.source_map {
            report["sourceMap"] = map.into();
        }
        Ok(report.to_string())
    };
    let (status, report) = run().map_or_else(|error| (1, error.to_string()), |report| (0, report));
    Host.write(Path::new("report"), report.as_bytes()).map_or(1, |()| status)
}

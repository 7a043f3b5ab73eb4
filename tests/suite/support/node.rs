//! Runs the scripts in tests/node, for what wasmtime cannot run and to try other engines.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Gives `job` to a script as JSON, and returns what it prints. The script fails by throwing.
pub fn run(script: &str, job: &Value) -> Value {
    let installed = super::root().join(".tools/node/bin/node");
    let mut child = Command::new(if installed.exists() { installed } else { "node".into() })
        .arg(super::root().join("tests/node").join(script))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .expect("this test needs Node 26, which scripts/test installs");
    _ = child.stdin.take().unwrap().write_all(job.to_string().as_bytes());
    let output = child.wait_with_output().unwrap();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success(),
        "{script} failed (it needs Node 26, which scripts/test installs):\n{errors}"
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

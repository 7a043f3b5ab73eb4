//! The commands `run`, `resume` and `inspect`.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

use crate::support::clang::WASI;
use crate::support::folder::Folder;

fn folder() -> Folder {
    let folder = Folder::with(&[]);
    folder.add("job.c").clang(&format!("{WASI} -O2 job.c -o plain.wasm"));
    folder.succeed("plain.wasm --preempt -o job.wasm");
    fs::create_dir(folder.path("data")).unwrap();
    fs::write(folder.path("data/in"), (1..=20).map(|line| format!("{line}\n")).collect::<String>()).unwrap();
    folder
}

#[test]
fn files_arguments_and_the_environment_come_back() {
    let folder = folder();
    let run =
        |flags| folder.command(&format!("run job.wasm --dir data --env COLOUR=green {flags} -- files word"));
    folder.exit_with(3, &mut folder.command("run job.wasm -- files"));
    folder.exit_with(42, &mut run(""));
    let expected = folder.read("data/out");

    folder.exit_with(0, &mut run("--checkpoint snap --stop-after 50000"));
    let report = String::from_utf8(folder.succeed("inspect snap job.wasm").0).unwrap();
    for part in
        ["memory 0: ", "\"data/in\" at offset ", "suspended at a pause point", "\n  crunch (function "]
    {
        assert!(report.contains(part), "{report}");
    }
    assert!(folder.fail("resume snap job.wasm").contains("grant it again with --dir"));
    assert!(folder.fail("resume snap plain.wasm").contains("another module"));

    fs::rename(folder.path("data"), folder.path("moved")).unwrap();
    folder.succeed("resume snap job.wasm --dir moved::data --stop-after 20000");
    for _ in 0..2 {
        folder.exit_with(42, &mut folder.command("resume snap job.wasm --dir moved::data"));
        assert_eq!(folder.read("moved/out"), expected);
    }
    assert_eq!(folder.read("moved/log"), b"word green\n".repeat(3));
    fs::write(folder.path("moved/out"), "").unwrap();
    assert!(folder.fail("resume snap job.wasm --dir moved::data").contains("has only 0"));
}

#[test]
fn a_file_that_could_not_be_opened_again_is_an_error_at_once() {
    let folder = folder();
    let message = folder.fail("run job.wasm --dir data --checkpoint snap --stop-after 100000 -- unlink");
    assert!(
        message.contains("\"data/scratch\"") && message.contains("deleted") && !folder.path("snap").exists(),
        "{message}"
    );
}

#[test]
fn standard_input_goes_on_where_it_had_got_to() {
    let folder = folder();
    let input = || File::open(folder.path("data/in")).unwrap();
    let expected = folder.exit_with(0, folder.command("run job.wasm -- echo").stdin(input())).0;
    let (pipe, mut writer) = std::io::pipe().unwrap();
    writer.write_all(&folder.read("data/in")).unwrap();
    drop(writer);
    for inputs in [[input().into(), input().into()], [Stdio::from(pipe.try_clone().unwrap()), pipe.into()]] {
        let commands = ["run job.wasm --checkpoint snap --stop-after 50000 -- echo", "resume snap job.wasm"];
        let outputs = commands
            .iter()
            .zip(inputs)
            .map(|(words, input)| folder.exit_with(0, folder.command(words).stdin(input)).0);
        assert_eq!(outputs.collect::<Vec<_>>().concat(), expected);
    }
}

fn start_until_ready(command: &mut Command) -> Child {
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child
}

#[test]
fn a_signal_stops_a_guest_that_sleeps_or_reads() {
    let folder = folder();
    for (mode, signal, code, import) in
        [("sleep 1000", "INT", 130, "poll_oneoff"), ("echo", "TERM", 143, "fd_read")]
    {
        let mut child =
            start_until_ready(&mut folder.command(&format!("run job.wasm --checkpoint snap -- {mode}")));
        let _open = child.stdin.take();
        folder.exit_with(0, Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]));
        assert_eq!(child.wait().unwrap().code(), Some(code));
        let report = String::from_utf8(folder.succeed("inspect snap job.wasm").0).unwrap();
        assert!(report.contains(import), "{report}");
    }
    let (output, _) = folder.exit_with(
        0,
        folder.command("resume snap job.wasm").stdin(File::open(folder.path("data/in")).unwrap()),
    );
    assert_eq!(output.lines().count(), 20);
}

#[test]
fn killed_at_a_hundred_moments_the_last_checkpoint_resumes() {
    let folder = folder();
    let expected = folder.succeed("run job.wasm -- crunch 4000000").0;
    let files = || fs::read_dir(folder.path(".")).unwrap().count();
    let with_checkpoint = files() + 1;
    let mut random = SmallRng::seed_from_u64(0);
    for _ in 0..100 {
        _ = fs::remove_file(folder.path("snap"));
        let mut command = folder.command("run job.wasm --checkpoint snap --every 0s -- crunch 4000000");
        let mut child = command.stdout(Stdio::null()).spawn().unwrap();
        while !folder.path("snap").exists() {
            assert!(child.try_wait().unwrap().is_none() || folder.path("snap").exists());
            std::thread::sleep(Duration::from_millis(1));
        }
        std::thread::sleep(Duration::from_micros(random.random_range(0..60_000)));
        child.kill().unwrap();
        child.wait().unwrap();
        assert_eq!(folder.succeed("resume snap job.wasm").0, expected);
        assert_eq!(files(), with_checkpoint, "a half-written checkpoint is left");
    }
}

//! Finds the real wasm-opt, and sets up a folder in which we take its place.

use std::env::{self, consts::EXE_SUFFIX};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub const NAME: &str = "wasm-opt";
const VARIABLE: &str = "WASM_ASYNCIFY_WASM_OPT";
/// The programs that have been tried, so that a copy or a wrapper of ours is not called for ever.
const PASSED: &str = "WASM_ASYNCIFY_PASSED";
/// What `stand-in` calls the real one, beside the link that takes its name.
const MOVED: &str = "wasm-opt-binaryen";

pub fn command() -> Result<Command> {
    let mut passed: Vec<_> = env::var_os(PASSED).iter().flat_map(env::split_paths).collect();
    let program = find(&passed)?;
    let mut command = Command::new(&program);
    passed.push(program);
    command.env(PASSED, env::join_paths(passed)?);
    Ok(command)
}

fn find(passed: &[PathBuf]) -> Result<PathBuf> {
    let ours = env::current_exe().and_then(fs::canonicalize)?;
    let is_other = |path: &PathBuf| {
        path.is_file() && !passed.contains(path) && fs::canonicalize(path).is_ok_and(|path| path != ours)
    };
    let folders: Vec<_> = env::var_os("PATH").iter().flat_map(env::split_paths).collect();
    let on_path = |name: &Path| folders.iter().map(|folder| folder.join(name)).find(is_other);
    if let Some(named) =
        env::var_os(VARIABLE).map(PathBuf::from).filter(|named| !named.as_os_str().is_empty())
    {
        let found = Some(named.clone()).filter(is_other).or_else(|| on_path(&named));
        return found.with_context(|| format!("{VARIABLE} is {named:?}, which is not Binaryen's wasm-opt"));
    }
    let link = env::args_os().next().map(PathBuf::from).filter(|link| link.parent() != Some(Path::new("")));
    let moved = PathBuf::from(format!("{MOVED}{EXE_SUFFIX}"));
    let beside =
        link.map_or_else(|| on_path(&moved), |link| Some(link.with_file_name(&moved)).filter(is_other));
    let found = beside.or_else(|| on_path(format!("{NAME}{EXE_SUFFIX}").as_ref()));
    found.with_context(|| {
        format!("other passes need Binaryen's wasm-opt: put it on PATH, or name it in {VARIABLE}")
    })
}

/// Make a Binaryen folder in which we stand in for wasm-opt, and print its path for EM_BINARYEN_ROOT
#[derive(clap::Args)]
pub struct StandIn {
    /// The folder to make
    folder: PathBuf,
    /// The real Binaryen's folder, which holds bin/ [default: the one that emcc uses]
    #[arg(long, value_name = "FOLDER")]
    binaryen: Option<PathBuf>,
}

impl StandIn {
    pub fn run(self) -> Result<()> {
        let real = std::path::absolute(self.binaryen.map_or_else(used_by_emcc, Ok)?)?.join("bin");
        let folder = std::path::absolute(&self.folder)?;
        let bin = folder.join("bin");
        let [wasm_opt, moved] = [NAME, MOVED].map(|name| format!("{name}{EXE_SUFFIX}"));
        ensure!(real.join(&wasm_opt).exists(), "there is no {wasm_opt} in {}", real.display());
        fs::create_dir_all(&bin)?;
        if fs::canonicalize(&real)? == fs::canonicalize(&bin)? {
            // Run a second time, emcc may already be using this folder.
            ensure!(
                bin.join(&moved).exists(),
                "{} is Binaryen's own folder: name a new one",
                folder.display()
            );
        } else {
            for entry in fs::read_dir(&real)? {
                let name = entry?.file_name();
                if name.to_string_lossy().starts_with("wasm") {
                    link(
                        &real.join(&name),
                        &if name == *wasm_opt { bin.join(&moved) } else { bin.join(name) },
                    )?;
                }
            }
        }
        link(&env::current_exe()?, &bin.join(wasm_opt))?;
        println!("{}", folder.display());
        Ok(())
    }
}

fn used_by_emcc() -> Result<PathBuf> {
    let output =
        Command::new("em-config").arg("BINARYEN_ROOT").output().ok().filter(|output| output.status.success());
    let output = output.context("cannot ask em-config where Binaryen is: give --binaryen")?;
    Ok(String::from_utf8(output.stdout)?.trim().into())
}

/// Replaces a link, but never a file.
fn link(target: &Path, path: &Path) -> Result<()> {
    #[cfg(unix)]
    use std::os::unix::fs::symlink;
    #[cfg(windows)]
    use std::os::windows::fs::symlink_file as symlink;
    if path.is_symlink() {
        fs::remove_file(path)?;
    }
    symlink(target, path).with_context(|| format!("cannot make the link {}", path.display()))
}

//! The official test suite, with every module rewritten and suspended at every pause point.
//!
//! Each command runs on the original modules and on the rewritten ones, and must end the same way.
//! `SPEC_TESTS` names a checkout's `test/core` folder; without it the test is skipped.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use wasm_asyncify::Options;
use wasmtime::error::Context;
use wasmtime::*;
use wast::core::{AbstractHeapType, WastArgCore};
use wast::lexer::{Lexer, TokenKind};
use wast::parser::ParseBuffer;
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastInvoke};

use crate::support::machine::{self, Host};
use crate::support::{self, node, probe, rewritten};

const SPECTEST: &str = r#"(module
    (func (export "print")) (func (export "print_i32") (param i32)) (func (export "print_i64") (param i64))
    (func (export "print_f32") (param f32)) (func (export "print_f64") (param f64))
    (func (export "print_i32_f32") (param i32 f32)) (func (export "print_f64_f64") (param f64 f64))
    (global (export "global_i32") i32 (i32.const 666)) (global (export "global_i64") i64 (i64.const 666))
    (global (export "global_f32") f32 (f32.const 666.6)) (global (export "global_f64") f64 (f64.const 666.6))
    (table (export "table") 10 20 funcref) (table (export "table64") i64 10 20 funcref)
    (memory (export "memory") 1 2) (memory (export "shared_memory") 1 2 shared))"#;

type Counts = BTreeMap<String, u64>;

fn count(counts: &mut Counts, what: impl Into<String>, more: u64) {
    *counts.entry(what.into()).or_default() += more;
}

#[derive(Clone, Copy, PartialEq)]
enum Variant {
    Original,
    Rewritten,
    /// With a pause point before every instruction.
    Dense,
}

impl Variant {
    fn of(self, module: &[u8]) -> Vec<u8> {
        let memory = wasm_asyncify::Memory::Own { pages: 32 };
        let options = Options { preempt: true, memory, ..Options::default() };
        match self {
            Variant::Original => module.to_vec(),
            Variant::Rewritten => rewritten(module, &options),
            Variant::Dense => rewritten(probe::with_loops(module, || true), &options),
        }
    }
}

/// The instances of one script, in one variant.
struct World {
    variant: Variant,
    store: Store<Host>,
    linker: Linker<Host>,
    instances: HashMap<Option<String>, Instance>,
    /// The latest instance is linked to no other, and is forgotten when the next one comes.
    is_latest_alone: bool,
}

impl World {
    fn new(engine: &Engine, variant: Variant, period: i64) -> World {
        let mut store = Store::new(engine, Host::new(period));
        let mut linker = Linker::new(engine);
        let spectest = Module::new(engine, wat::parse_str(SPECTEST).unwrap()).unwrap();
        let spectest = Instance::new(&mut store, &spectest, &[]).unwrap();
        linker.allow_shadowing(true).instance(&mut store, "spectest", spectest).unwrap();
        World { variant, store, linker, instances: HashMap::new(), is_latest_alone: false }
    }

    fn instantiate(&mut self, wasm: &[u8], name: Option<&str>) -> Result<Vec<Val>> {
        let module = Module::new(self.store.engine(), self.variant.of(wasm))?;
        let instance = self.linker.instantiate(&mut self.store, &module)?;
        if let Some(buffer) = machine::own_buffer(&mut self.store, instance) {
            if self.is_latest_alone {
                machine::detach_last(&mut self.store);
            }
            machine::attach(&mut self.store, instance, buffer);
        }
        self.is_latest_alone = name.is_none() && module.imports().len() == 0;
        self.instances.extend([(None, instance), (name.map(String::from), instance)]);
        Ok(Vec::new())
    }

    fn instance(&self, id: Option<wast::token::Id>) -> Result<Instance> {
        self.instances.get(&id.map(|id| id.name().into())).copied().ok_or_else(|| format_err!("no instance"))
    }

    fn invoke(&mut self, call: &WastInvoke) -> Result<Vec<Val>> {
        let function =
            self.instance(call.module)?.get_func(&mut self.store, call.name).context("no export")?;
        let arguments = call.args.iter().map(|argument| self.value(argument)).collect::<Result<Vec<_>>>()?;
        machine::call(&mut self.store, function, [&arguments; 2], |_| {})
    }

    fn value(&mut self, argument: &WastArg) -> Result<Val> {
        use AbstractHeapType::{Exn, Extern, Func, NoExn, NoExtern, NoFunc};
        let WastArg::Core(argument) = argument else { bail!("not a core value") };
        Ok(match argument {
            WastArgCore::I32(value) => Val::I32(*value),
            WastArgCore::I64(value) => Val::I64(*value),
            WastArgCore::F32(value) => Val::F32(value.bits),
            WastArgCore::F64(value) => Val::F64(value.bits),
            WastArgCore::V128(value) => Val::V128(u128::from_le_bytes(value.to_le_bytes()).into()),
            WastArgCore::RefNull(wast::core::HeapType::Abstract { ty, .. }) => match ty {
                Extern | NoExtern => Val::ExternRef(None),
                Func | NoFunc => Val::FuncRef(None),
                Exn | NoExn => Val::ExnRef(None),
                _ => Val::AnyRef(None),
            },
            WastArgCore::RefNull(_) => Val::FuncRef(None),
            WastArgCore::RefExtern(value) => ExternRef::new(&mut self.store, *value as i32)?.into(),
            WastArgCore::RefHost(value) => {
                let reference = ExternRef::new(&mut self.store, *value as i32)?;
                AnyRef::convert_extern(&mut self.store, reference)?.into()
            }
        })
    }

    fn run(&mut self, command: &Command) -> String {
        let result = match command {
            Command::Instantiate(wasm, name) => self.instantiate(wasm, *name),
            Command::Define(wasm) => {
                Module::validate(self.store.engine(), &self.variant.of(wasm)).map(|()| Vec::new())
            }
            Command::Invoke(call) => self.invoke(call),
            Command::Register(name, id) => self.instance(*id).and_then(|instance| {
                self.is_latest_alone = false;
                self.linker.instance(&mut self.store, name, instance).map(|_| Vec::new())
            }),
            Command::Get(id, name) => self.instance(*id).map(|instance| {
                vec![instance.get_global(&mut self.store, name).unwrap().get(&mut self.store)]
            }),
        };
        // The text of a link error has type numbers, which depend on what else is loaded.
        let outcome = machine::outcome(&mut self.store, result);
        if outcome.starts_with("error") { outcome.replace(|c: char| c.is_ascii_digit(), "") } else { outcome }
    }
}

enum Command<'a> {
    Instantiate(Vec<u8>, Option<&'a str>),
    Define(Vec<u8>),
    Register(&'a str, Option<wast::token::Id<'a>>),
    Invoke(WastInvoke<'a>),
    Get(Option<wast::token::Id<'a>>, &'a str),
}

/// The script's commands with their lines. Modules that must be refused are dealt with here.
fn commands<'a>(script: Wast<'a>, text: &str, file: &str, counts: &mut Counts) -> Vec<(usize, Command<'a>)> {
    let mut definitions = HashMap::new();
    let mut commands = Vec::new();
    let (mut line, mut counted) = (1, 0);
    for directive in script.directives {
        line += text[counted..directive.span().offset()].matches('\n').count();
        counted = directive.span().offset();
        let command = match directive {
            WastDirective::Module(mut module) => {
                Command::Instantiate(module.encode().unwrap(), module.name().map(|id| id.name()))
            }
            WastDirective::ModuleDefinition(mut module) => {
                let wasm = module.encode().unwrap();
                definitions.insert(module.name().map(|id| id.name()), wasm.clone());
                Command::Define(wasm)
            }
            WastDirective::ModuleInstance { instance, module, .. } => Command::Instantiate(
                definitions[&module.map(|id| id.name())].clone(),
                instance.map(|id| id.name()),
            ),
            WastDirective::AssertMalformed { module, message, .. }
            | WastDirective::AssertInvalid { module, message, .. } => {
                count(counts, refuse(module, message, &format!("{file}:{line}")), 1);
                continue;
            }
            WastDirective::Register { name, module, .. } => Command::Register(name, module),
            WastDirective::Invoke(call) | WastDirective::AssertExhaustion { call, .. } => {
                Command::Invoke(call)
            }
            WastDirective::AssertUnlinkable { mut module, .. } => {
                Command::Instantiate(module.encode().unwrap(), None)
            }
            WastDirective::AssertTrap { exec, .. }
            | WastDirective::AssertReturn { exec, .. }
            | WastDirective::AssertException { exec, .. } => match exec {
                WastExecute::Invoke(call) => Command::Invoke(call),
                WastExecute::Wat(mut module) => Command::Instantiate(module.encode().unwrap(), None),
                WastExecute::Get { module, global, .. } => Command::Get(module, global),
            },
            _ => panic!("{file}:{line}: an unknown directive"),
        };
        commands.push((line, command));
    }
    commands
}

fn refuse(mut module: QuoteWat, message: &str, place: &str) -> String {
    let input = match module.to_test() {
        Ok(wast::QuoteWatTest::Binary(bytes) | wast::QuoteWatTest::Text(bytes)) => bytes,
        Err(_) => return "skipped: a bad module that the script's parser refuses first".into(),
    };
    match wasm_asyncify::rewrite(&input, &Options::default()) {
        Err(wasm_asyncify::Error::Internal(error)) => panic!("{place}: {error}"),
        Err(_) => "bad modules refused".into(),
        // The threads proposal was written against Wasm 1.0.
        Ok(_) if place.starts_with("threads/") && message.starts_with("multiple") => {
            format!("skipped: \"{message}\" in threads/, which Wasm 3.0 allows")
        }
        Ok(_) => panic!("{place}: accepted a module that should fail with {message:?}"),
    }
}

/// Spells out the folded form of the legacy `try`, which the `wast` crate does not read.
fn unfold_legacy(text: &str) -> String {
    let tokens: Vec<_> = Lexer::new(text).iter(0).map(|token| token.unwrap()).collect();
    let (mut output, mut closers) = (String::new(), Vec::new());
    let mut rest = &tokens[..];
    while let [token, after @ ..] = rest {
        rest = after;
        let word = |index: usize| after.get(index).map_or("", |token| token.src(text));
        let (skipped, opener, closer) = match (token.kind, word(0)) {
            (TokenKind::LParen, "try") => (0, "(".into(), "(end)"),
            (TokenKind::LParen, "do") => (1, ")".into(), ""),
            (TokenKind::LParen, "catch") => (3, format!("(catch {})", word(2)), ""),
            (TokenKind::LParen, "catch_all") => (1, "(catch_all)".into(), ""),
            (TokenKind::LParen, "delegate") => {
                closers.last_mut().into_iter().for_each(|closer| *closer = "");
                (0, "(".into(), ")")
            }
            (TokenKind::LParen, _) => (0, "(".into(), ")"),
            (kind, _) => {
                output += if kind == TokenKind::RParen { closers.pop().unwrap() } else { token.src(text) };
                continue;
            }
        };
        rest = &after[skipped..];
        output += &opener;
        closers.push(closer);
    }
    output
}

fn for_node((line, command): &(usize, Command)) -> Value {
    let argument = |argument: &WastArg| match argument {
        WastArg::Core(WastArgCore::I32(value)) => json!(value),
        WastArg::Core(WastArgCore::I64(value)) => json!(value.to_string()),
        WastArg::Core(WastArgCore::F32(value)) => json!(f32::from_bits(value.bits)),
        WastArg::Core(WastArgCore::F64(value)) => json!(f64::from_bits(value.bits)),
        _ => panic!("line {line}: an argument that JSON cannot carry"),
    };
    match command {
        Command::Instantiate(wasm, _) => {
            json!({ "modules": ([Variant::Original, Variant::Rewritten, Variant::Dense].map(|v| v.of(wasm))) })
        }
        Command::Register(name, None) => json!({ "register": name }),
        Command::Invoke(call) => {
            json!({ "line": line, "invoke": call.name, "args": call.args.iter().map(argument).collect::<Value>() })
        }
        _ => panic!("line {line}: a command that spec.mjs does not know"),
    }
}

fn run_script(root: &Path, path: &Path, counts: &mut Counts) {
    let file = path.strip_prefix(root).unwrap().display().to_string();
    let is_legacy = file.starts_with("legacy/");
    let text = std::fs::read_to_string(path).unwrap();
    let text = if is_legacy { unfold_legacy(&text) } else { text };
    let mut lexer = Lexer::new(&text);
    lexer.allow_confusing_unicode(true);
    let buffer = ParseBuffer::new_with_lexer(lexer).unwrap();
    let script = wast::parser::parse(&buffer).unwrap_or_else(|error| panic!("{file}: {error}"));
    let commands = commands(script, &text, &file, counts);
    count(counts, "scripts", 1);
    for (_, command) in &commands {
        let is_module = matches!(command, Command::Instantiate(..) | Command::Define(_));
        count(counts, if is_module { "modules" } else { "commands" }, 1);
    }
    if is_legacy {
        let suspensions = node::run("spec.mjs", &commands.iter().map(for_node).collect());
        return count(counts, "suspensions in Node", suspensions.as_u64().unwrap());
    }

    // Suspending a runaway recursion at every level takes time quadratic in the stack's size.
    let stack = if text.contains("assert_exhaustion") { 48 << 10 } else { 1 << 20 };
    let has_long_loops =
        ["memory_", "return_call", "skip-stack"].iter().any(|prefix| file.starts_with(prefix));
    let engine = Engine::new(machine::config().max_wasm_stack(stack)).unwrap();
    let mut worlds = [Variant::Original, Variant::Rewritten, Variant::Dense]
        .map(|v| World::new(&engine, v, if v == Variant::Dense && has_long_loops { 53 } else { 1 }));
    for (line, command) in &commands {
        let [expected, rewritten, dense] = worlds.each_mut().map(|world| world.run(command));
        assert_eq!([&rewritten, &dense], [&expected; 2], "{file}:{line}");
        if expected.starts_with("error") {
            let is_meant = text.lines().nth(line - 1).is_some_and(|line| line.contains("assert_unlinkable"));
            let skip =
                format!("skipped: the original fails too in {file}: {}", expected.lines().next().unwrap());
            count(counts, if is_meant { "modules that must not link".into() } else { skip }, 1);
        }
    }
    count(counts, "suspensions", worlds[1].store.data().suspensions);
    count(counts, "suspensions between instructions", worlds[2].store.data().suspensions);
}

#[test]
fn every_command_ends_as_it_did() {
    let Some(root) = std::env::var_os("SPEC_TESTS").map(PathBuf::from) else {
        // Past the test runner's capture, so that the skip is seen.
        return std::io::Write::write_all(
            &mut std::io::stderr(),
            b"spec tests skipped: SPEC_TESTS is not set\n",
        )
        .unwrap();
    };

    let folders = [root.clone(), root.join("legacy"), root.join("threads")];
    let mut counts = Counts::new();
    for path in
        folders.iter().filter(|folder| folder.exists()).flat_map(|folder| support::files(folder, "wast"))
    {
        run_script(&root, &path, &mut counts);
    }
    println!("{counts:#?}");
    assert!(counts["suspensions"] > 0 && counts["bad modules refused"] > 0);
}

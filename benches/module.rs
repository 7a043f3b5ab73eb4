//! Times one thing on one module, for the benchmarks in JavaScript. Its last line is the result.
//!
//!     compile MODULE         seconds in wasmtime, and bytes of machine code
//!     run MODULE             seconds of a WASI command, whose other imports return zeros
//!     rewrite INPUT OUTPUT   nothing: it is a program that uses the crate

use std::time::Instant;

use wasmtime::{Engine, Linker, Module, Result, Store, bail};
use wasmtime_wasi::{WasiCtxBuilder, p1};

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let compile = |path| Module::new(&Engine::default(), std::fs::read(path)?);
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["compile", path] => {
            let start = Instant::now();
            let module = compile(path)?;
            println!("{} {}", start.elapsed().as_secs_f64(), module.text().len());
        }
        ["run", path] => println!("{}", run(&compile(path)?)?),
        ["rewrite", input, output] => {
            std::fs::write(output, wasm_asyncify::rewrite(&std::fs::read(input)?, &Default::default())?.wasm)?
        }
        // A plain `cargo bench` passes this.
        ["--bench"] => {}
        _ => bail!("the arguments are described at the top of benches/module.rs"),
    }
    Ok(())
}

fn run(module: &Module) -> Result<f64> {
    let mut store = Store::new(module.engine(), WasiCtxBuilder::new().inherit_stdio().build_p1());
    let mut linker = Linker::new(module.engine());
    p1::add_to_linker_sync(&mut linker, |wasi| wasi)?;
    linker.define_unknown_imports_as_default_values(&mut store, module)?;
    let main = linker.instantiate(&mut store, module)?.get_typed_func::<(), ()>(&mut store, "_start")?;
    let start = Instant::now();
    main.call(&mut store, ())?;
    Ok(start.elapsed().as_secs_f64())
}

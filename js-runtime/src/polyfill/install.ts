// Replaces the ways to compile and instantiate, since a module can be rewritten only once its imports
// are known, and only from its bytes.
import { load, loaded } from '#load';
import { toBytes, transformWith } from '../rewriter/transform.js';
import { describe } from '../runtime/description.js';
import type { Imports } from '../runtime/link.js';
import { link, promising, SuspendError, Suspending, suspendingImports } from './jspi.js';

type Module = WebAssembly.Module;
/** What follows the bytes in a call that compiles, such as which builtins to use. */
type Rest = [];

interface Source {
  bytes: Uint8Array<ArrayBuffer>;
  rest: Rest;
  /** By the names of the suspending imports. */
  rewritten: Map<string, Module>;
}

const native = { ...WebAssembly, Module: WebAssembly.Module, Instance: WebAssembly.Instance };
const sources = new WeakMap<Module, Source>();

function remember(module: Module, bytes: Uint8Array<ArrayBuffer>, rest: Rest): Module {
  sources.set(module, { bytes, rest, rewritten: new Map() });
  return module;
}

async function compile(source: BufferSource, ...rest: Rest): Promise<Module> {
  const [module, bytes] = await Promise.all([native.compile(source, ...rest), toBytes(source).slice()]);
  return remember(module, bytes, rest);
}

async function compileStreaming(source: Response | PromiseLike<Response>, ...rest: Rest): Promise<Module> {
  const response = await source;
  const [bytes, module] = await Promise.all([response.clone().arrayBuffer(), native.compileStreaming(response, ...rest)]);
  return remember(module, new Uint8Array(bytes), rest);
}

function rewrite(module: Module, names: string[], rewriter: Module | undefined): [Source, Uint8Array<ArrayBuffer>] {
  const source = sources.get(module);
  if (!source) throw new WebAssembly.LinkError('the module was compiled where the polyfill could not see its bytes: rewrite it at build time');
  if (!rewriter) throw new WebAssembly.LinkError('the rewriter is not loaded yet: await preload() of wasm-asyncify/polyfill');
  return [source, transformWith(rewriter, source.bytes, { imports: names, exportMemory: true }).wasm];
}

/** The module to instantiate, if it needs no rewriting or has had it. */
function ready(module: Module, names: string[]): Module | undefined {
  return !names.length || describe(module) ? module : sources.get(module)?.rewritten.get(JSON.stringify(names));
}

function construct(_: unknown, [module, imports]: [Module, Imports?], target: Function): WebAssembly.Instance {
  const names = suspendingImports(module, imports);
  let actual = ready(module, names);
  if (!actual) {
    const [source, wasm] = rewrite(module, names, loaded());
    source.rewritten.set(JSON.stringify(names), (actual = new native.Module(wasm, ...source.rest)));
  }
  const [linked, finish] = link(actual, imports, names.length > 0);
  const instance = Reflect.construct(native.Instance, [actual, linked], target) as WebAssembly.Instance;
  finish(instance);
  return instance;
}

async function instantiate(input: BufferSource | Module, imports?: Imports, ...rest: Rest): Promise<unknown> {
  const module = input instanceof native.Module ? input : await compile(input, ...rest);
  const names = suspendingImports(module, imports);
  let actual = ready(module, names);
  if (!actual) {
    const [source, wasm] = rewrite(module, names, await load());
    source.rewritten.set(JSON.stringify(names), (actual = await native.compile(wasm, ...source.rest)));
  }
  const [linked, finish] = link(actual, imports, names.length > 0);
  const instance = await native.instantiate(actual, linked);
  finish(instance);
  return module === input ? instance : { module, instance };
}

async function instantiateStreaming(source: Response | PromiseLike<Response>, imports?: Imports, ...rest: Rest): Promise<unknown> {
  const module = await compileStreaming(source, ...rest);
  return { module, instance: await instantiate(module, imports) };
}

export function install(): void {
  Object.assign(WebAssembly, { compile, compileStreaming, instantiate, instantiateStreaming, promising });
  const classes = {
    Module: new Proxy(native.Module, {
      construct: (Module, [source, ...rest]: [BufferSource], target) =>
        remember(Reflect.construct(Module, [source, ...rest], target) as Module, toBytes(source).slice(), rest),
    }),
    Instance: new Proxy(native.Instance, { construct }),
    Suspending,
    SuspendError,
  };
  for (const [name, value] of Object.entries(classes)) {
    Object.defineProperty(WebAssembly, name, { value, writable: true, configurable: true });
  }
}

// The runtime: `WebAssembly`'s ways to instantiate, for modules that wasm-asyncify has rewritten.
import { type Imports, link, type Options, origins } from './runtime/link.js';

export type { Imports, Options };

/** An exported function. It returns a promise whether or not it has to wait. */
// oxlint-disable-next-line no-explicit-any -- as in the types of `WebAssembly`, signatures are not known
export type AsyncFunction = (...args: any[]) => Promise<any>;

/** A `WebAssembly.Instance` whose imports may return promises, and whose exports do. */
export class Instance extends WebAssembly.Instance {
  constructor(module: WebAssembly.Module, imports?: Imports, options?: Options) {
    const [linked, finish] = link(module, imports, options);
    super(module, linked);
    finish(this);
  }
}

export interface InstantiatedSource {
  module: WebAssembly.Module;
  instance: Instance;
}

export function instantiate(bytes: BufferSource, imports?: Imports, options?: Options): Promise<InstantiatedSource>;
export function instantiate(module: WebAssembly.Module, imports?: Imports, options?: Options): Promise<Instance>;
export async function instantiate(
  source: BufferSource | WebAssembly.Module,
  imports?: Imports,
  options?: Options,
): Promise<Instance | InstantiatedSource> {
  const module = source instanceof WebAssembly.Module ? source : await WebAssembly.compile(source);
  const [linked, finish] = link(module, imports, options);
  const instance = await WebAssembly.instantiate(module, linked);
  finish(Object.setPrototypeOf(instance, Instance.prototype) as Instance);
  return module === source ? instance : { module, instance };
}

export async function instantiateStreaming(
  source: Response | PromiseLike<Response>,
  imports?: Imports,
  options?: Options,
): Promise<InstantiatedSource> {
  const module = await WebAssembly.compileStreaming(source);
  return { module, instance: await instantiate(module, imports, options) };
}

/**
 * Makes an export cancellable. Once `signal` is aborted, its reason is thrown inside the guest, from
 * the import that the call is waiting for, so that the guest's handlers and destructors run.
 */
export function withSignal(signal: AbortSignal, exported: unknown): AsyncFunction {
  const origin = origins.get(exported as object);
  if (!origin) throw new TypeError('withSignal takes a function that an Instance exports');
  return (...args) => origin[0].call(origin[1], args, signal);
}

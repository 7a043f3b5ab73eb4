// Gives an instance imports that may return promises, and exports that do.
import { type AnyFunction, type Controls, describe } from './description.js';
import { isWasmFunction, mapImports, replaceExports } from './imports.js';
import { Runtime } from './runtime.js';
import { sliceTime } from './time-slice.js';

/** Like the imports of `WebAssembly`, but any function may return a promise. */
export type Imports = Record<string, Record<string, unknown>>;

export interface Options {
  /**
   * After computing for this many milliseconds, a call lets the event loop run. Other calls may then
   * run in the middle of it, as threads would. The module must be rewritten with `--preempt`.
   */
  timeSlice?: number;
}

export const runtimes = new WeakMap<WebAssembly.Instance, Runtime>();
/** For each asynchronous function that we have made: what it calls. */
export const origins = new WeakMap<object, [Runtime, AnyFunction]>();

/** Returns the imports to instantiate `module` with, and what to do with the instance then. */
export function link(
  module: WebAssembly.Module,
  imports: Imports | undefined,
  { timeSlice = Infinity }: Options = {},
): [WebAssembly.Imports, (instance: WebAssembly.Instance) => void] {
  const description = describe(module);
  if (!description) {
    throw new WebAssembly.LinkError('the module was not rewritten, or was stripped afterwards: run wasm-asyncify on the original');
  }
  const runtime = new Runtime(description);
  const linked = mapImports(module, imports, (value, name) => {
    const suspender = runtime.enrol(name);
    return typeof value !== 'function' || isWasmFunction(value) ? value : runtime.wrap(value as AnyFunction, name, suspender);
  });

  const wrappers = new WeakMap<object, AnyFunction>();
  const promising = (value: unknown): unknown => {
    if (typeof value !== 'function') return value;
    let wrapper = wrappers.get(value);
    if (!wrapper) {
      wrappers.set(value, (wrapper = (...args) => runtime.call(value as AnyFunction, args)));
      origins.set(wrapper, [runtime, value as AnyFunction]);
    }
    return wrapper;
  };
  // The table stays a real one, so that other modules can import it.
  const wrapTable = (table: WebAssembly.Table) => {
    const { get, set } = WebAssembly.Table.prototype;
    table.get = (index) => {
      const value: unknown = get.call(table, index);
      return isWasmFunction(value) ? promising(value) : value;
    };
    table.set = (index, ...values) => set.call(table, index, ...(values.map((value) => origins.get(value)?.[1] ?? value) as []));
    return table;
  };

  return [
    linked,
    (instance) => {
      runtime.attach(instance.exports as Controls, linked, true);
      sliceTime(runtime, timeSlice);
      runtimes.set(instance, runtime);
      replaceExports(instance, (value) => (value instanceof WebAssembly.Table ? wrapTable(value) : promising(value)));
    },
  ];
}

// The three things that JSPI adds, and the linking of a module that uses them.
import { type AnyFunction, type Controls, describe } from '../runtime/description.js';
import { isWasmFunction, mapImports, replaceExports } from '../runtime/imports.js';
import type { Imports } from '../runtime/link.js';
import { barrier, Runtime } from '../runtime/runtime.js';
import { entries } from '../runtime/table.js';

const callees = new WeakMap<object, AnyFunction>();
/** The runtime of the instance that each wasm function belongs to, or `null` if that has none. */
const owners = new WeakMap<object, Runtime | null>();

export class SuspendError extends Error {}
Object.defineProperty(SuspendError.prototype, 'name', { value: 'SuspendError', writable: true, configurable: true });

// oxlint-disable-next-line no-extraneous-class -- the specification gives it no members
export class Suspending {
  constructor(callee: unknown) {
    if (typeof callee !== 'function') throw new TypeError('WebAssembly.Suspending takes a function');
    callees.set(this, callee as AnyFunction);
  }
}
Object.defineProperty(Suspending.prototype, Symbol.toStringTag, { value: 'WebAssembly.Suspending', configurable: true });

export function promising(entry: unknown): (...args: unknown[]) => Promise<unknown> {
  if (!isWasmFunction(entry)) throw new TypeError('WebAssembly.promising takes an exported WebAssembly function');
  const runtime = owners.get(entry);
  const plain = barrier(entry);
  return runtime ? (...args) => runtime.call(entry, args) : async (...args) => plain(...args);
}

/** The names of the imports that are wrapped in `Suspending`. */
export function suspendingImports(module: WebAssembly.Module, imports: Imports | undefined): string[] {
  const names: string[] = [];
  mapImports(module, imports, (value, name) => callees.has(value as object) && names.push(name));
  return names;
}

/** Returns the imports to instantiate `module` with, and what to do with the instance then. */
export function link(
  module: WebAssembly.Module,
  imports: Imports | undefined,
  suspends: boolean,
): [WebAssembly.Imports | undefined, (instance: WebAssembly.Instance) => void] {
  const runtime = suspends ? new Runtime(describe(module)!) : null;
  const linked = mapImports(module, imports, (value, name) => {
    const suspender = runtime?.enrol(name);
    const callee = callees.get(value as object);
    if (!callee) return typeof value === 'function' && !isWasmFunction(value) ? barrier(value as AnyFunction) : value;
    if (!runtime || !suspender) throw new WebAssembly.LinkError(`${name} was not marked as suspending: add it to --imports`);
    // It suspends even for a plain value.
    return runtime.wrap((...args) => Promise.resolve(callee(...args)), name, suspender, () => {
      if (!runtime.suspendable) throw new SuspendError(`${name} cannot suspend without WebAssembly.promising, or through JavaScript`);
    });
  });

  const finish = (instance: WebAssembly.Instance) => {
    const own = (value: unknown) => typeof value === 'function' && !owners.has(value) && owners.set(value, runtime);
    const imported = Object.values(linked).flatMap((namespace) => Object.values(namespace));
    Object.values(instance.exports).forEach(own);
    for (const table of runtime ? [...imported, ...Object.values(instance.exports)] : imported) {
      if (table instanceof WebAssembly.Table) entries(table).forEach(own);
    }
    if (!runtime) return;
    // As with JSPI, the shadow stack is the guest's own affair.
    runtime.attach(instance.exports as Controls, linked, false);
    replaceExports(instance, (value) => value);
  };
  return [imports && linked, finish];
}

import type { AnyFunction } from './description.js';

const probe = new WebAssembly.Table({ element: 'anyfunc', initial: 1 });

/** Whether `value` is a function of a wasm instance, the only kind that a table accepts. */
export function isWasmFunction(value: unknown): value is AnyFunction {
  try {
    probe.set(0, value);
    probe.set(0, null);
    return !!value;
  } catch {
    return false;
  }
}

/** A copy of what `module` takes from `imports`, with each function passed through `replace`. */
export function mapImports(
  module: WebAssembly.Module,
  imports: Record<string, Record<string, unknown>> | undefined,
  replace: (value: unknown, name: string) => unknown,
): WebAssembly.Imports {
  const copy = Object.create(null) as Record<string, Record<string, unknown>>;
  for (const { module: from, name, kind } of WebAssembly.Module.imports(module)) {
    const namespace = imports?.[from];
    // The engine reports what is missing.
    if (!namespace) continue;
    const value = kind === 'function' ? replace(namespace[name], `${from}.${name}`) : namespace[name];
    // A name may be imported twice. The first wrapper serves both.
    (copy[from] ??= Object.create(null) as Record<string, unknown>)[name] ??= value;
  }
  return copy as WebAssembly.Imports;
}

/** Makes `exports` the instance's own, less those that the rewriter added. */
export function replaceExports(instance: WebAssembly.Instance, replace: (value: unknown) => unknown): void {
  const own = Object.entries(instance.exports).filter(([name]) => !name.startsWith('asyncify_'));
  const exports = Object.fromEntries(own.map(([name, value]) => [name, replace(value)]));
  Object.defineProperty(instance, 'exports', { value: Object.freeze(Object.setPrototypeOf(exports, null)) });
}

import { readFileSync } from 'node:fs';

let module: WebAssembly.Module | undefined;

export function loaded(): WebAssembly.Module | undefined {
  return (module ??= new WebAssembly.Module(readFileSync(new URL('rewriter.wasm', import.meta.url))));
}

export const load = async (): Promise<WebAssembly.Module> => loaded()!;

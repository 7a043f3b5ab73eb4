let module: WebAssembly.Module | undefined;

/** The rewriter, if it can be had without waiting. */
export const loaded = (): WebAssembly.Module | undefined => module;

export async function load(): Promise<WebAssembly.Module> {
  return (module ??= await WebAssembly.compileStreaming(fetch(new URL('./rewriter.wasm', import.meta.url))));
}

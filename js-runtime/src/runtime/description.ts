/** What a rewritten module says about itself. src/description.rs, in the crate, explains the fields. */
export interface Description {
  version: number;
  memory: [] | [name: string] | [module: string, name: string];
  pointer: 4 | 8;
  imports?: string[];
  results?: Record<string, string>;
  stack?: StackDescription;
  state?: { words: number; blockers: string[]; isBlocked: boolean };
}

export interface StackDescription {
  size: number;
  most: number;
  shared: number;
  grow: boolean;
}

/** The exports that the rewriter adds. */
export interface Controls extends WebAssembly.Exports {
  asyncify_start_unwind(data: number | bigint): void;
  asyncify_start_rewind(data: number | bigint): void;
  asyncify_stop_unwind(): void;
  asyncify_get_state(): number;
}

export type AnyFunction = (...args: unknown[]) => unknown;

export function describe(module: WebAssembly.Module): Description | undefined {
  const [section] = WebAssembly.Module.customSections(module, 'asyncify');
  const description = section && (JSON.parse(new TextDecoder().decode(section)) as Description);
  if (description && description.version !== 1) throw new WebAssembly.LinkError('the module needs a newer wasm-asyncify');
  return description;
}

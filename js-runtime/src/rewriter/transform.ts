import { run } from './run.js';

/** The options of the command line. docs/cli.md explains each. */
export interface TransformOptions {
  /** The imports that may suspend, as `module.name`, with `*` for any text. All of them by default. */
  imports?: string[];
  ignoreIndirect?: boolean;
  closedTables?: boolean;
  add?: string[];
  propagateAdd?: boolean;
  remove?: string[];
  only?: string[];
  preempt?: boolean;
  snapshots?: boolean;
  checks?: boolean;
  lowerSetjmp?: boolean;
  optimize?: 'size' | 'speed';
  /** The name of the memory that stacks are saved to, or a new memory. */
  memory?: string | { own: { pages: number } };
  exportMemory?: boolean;
  /** The name of the shadow stack's pointer, or `none`. */
  stackPointer?: string;
  globals?: 'private' | 'imported' | 'exported';
  keepLegacyExceptions?: boolean;
  /** The input's source map, and the URL under which the output's will be found. */
  sourceMap?: { json: string; url?: string };
}

export interface Transformed {
  wasm: Uint8Array<ArrayBuffer>;
  sourceMap?: string;
  /** How many functions can now suspend, and the sizes, in one line. */
  summary: string;
  warnings: string[];
}

export const toBytes = (source: BufferSource): Uint8Array<ArrayBuffer> =>
  ArrayBuffer.isView(source) ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength) : new Uint8Array(source);

export function transformWith(rewriter: WebAssembly.Module, input: BufferSource | string, options: TransformOptions): Transformed {
  const written: Record<string, Uint8Array<ArrayBuffer>> = {};
  const status = run(rewriter, 'transform', options, {
    read: () => (typeof input === 'string' ? new TextEncoder().encode(input) : toBytes(input)),
    write: (path, bytes) => void (written[path] = bytes.slice()),
  });
  const text = new TextDecoder().decode(written.report);
  if (status !== 0) throw new Error(text);
  return { ...(JSON.parse(text) as Omit<Transformed, 'wasm'>), wasm: written.wasm! };
}

// Snapshots of an instance with its suspended calls, in the format that the crate reads and writes.
import { type Imports, type Instance, instantiate, type Options } from './index.js';
import { runtimes } from './runtime/link.js';
import { capture } from './snapshot/capture.js';
import { decode, encode } from './snapshot/format.js';
import { apply, type ResumedCall } from './snapshot/restore.js';

export type { ResumedCall };

/**
 * Saves an instance as it is now or, when called from an import, once that has suspended.
 * `module` is the bytes that it was made from. `hostState` is any JSON to keep with it.
 */
export async function snapshot(instance: Instance, module: BufferSource, hostState: unknown = null): Promise<Uint8Array<ArrayBuffer>> {
  const runtime = runtimes.get(instance);
  if (!runtime) throw new TypeError('snapshot takes an Instance of wasm-asyncify');
  if (runtime.running) await Promise.resolve();
  return encode(capture(runtime, hostState), module);
}

export interface Restored {
  instance: Instance;
  /** The calls that were suspended, oldest first. Each goes on by calling its import again. */
  calls: ResumedCall[];
  hostState: unknown;
  /** Lets the calls go on. Until then, nothing of the guest has run but a start function. */
  resume(): void;
}

/** Makes a new instance from a snapshot, and the bytes of the module that it was taken of. */
export async function restore(bytes: BufferSource, module: BufferSource, imports?: Imports, options?: Options): Promise<Restored> {
  const contents = await decode(bytes, module);
  const { instance } = await instantiate(module, imports, options);
  return { instance, hostState: contents.manifest.host, ...apply(runtimes.get(instance)!, contents) };
}

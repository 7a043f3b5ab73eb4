// The bytes of a snapshot: a header, compressed blocks, and a checksum. docs/snapshots.md has the details.
import { toBytes } from '../rewriter/transform.js';

type Bytes = Uint8Array<ArrayBuffer>;
/** A number, an `i64` in decimal, or null for a reference. */
export type Argument = number | string | null;

export interface Manifest {
  memories: number[];
  runs: [memory: number, firstPage: number][];
  words: string[];
  tables: Record<string, (number | null)[]>;
  globals: Record<string, number | null>;
  tasks: { id: number; export: string; arguments: Argument[]; import: string | null; importArguments: Argument[]; frameBytes: number }[];
  stacks: { top: number; tasks: [id: number, stackPointer: number][] }[];
  window: number | null;
  host: unknown;
}

export interface Contents {
  manifest: Manifest;
  frames: Bytes;
  runs: Bytes[];
}

export const PAGE = 65536;
export const RUN_PAGES = 16;
const MAGIC = new TextEncoder().encode('ASYNSNAP');
const VERSION = 1;
// Offsets in the header, and its size.
const [VERSION_AT, LENGTH_AT, HASH_AT, HEADER] = [8, 12, 20, 52];
const HASH = 32;
/** How many blocks are compressed at once. Each takes some memory for its dictionary. */
const AT_ONCE = 8;

export const invalid = (cause: string) => new Error(`invalid snapshot: ${cause}`);
const sha256 = async (bytes: BufferSource) => new Uint8Array(await crypto.subtle.digest('SHA-256', bytes));
const startsWith = (bytes: Bytes, start: Bytes) => start.every((byte, index) => bytes[index] === byte);
const through = (bytes: Bytes, stream: CompressionStream) => new Response(bytes).body!.pipeThrough(stream);

async function mapInBatches<T>(items: T[], each: (item: T) => Promise<Bytes>): Promise<Bytes[]> {
  const results = [];
  for (let at = 0; at < items.length; at += AT_ONCE) results.push(...(await Promise.all(items.slice(at, at + AT_ONCE).map(each))));
  return results;
}

export async function encode({ manifest, frames, runs }: Contents, module: BufferSource): Promise<Bytes> {
  const blocks = [new TextEncoder().encode(JSON.stringify(manifest)), frames, ...runs];
  const deflate = async (block: Bytes) => new Uint8Array(await new Response(through(block, new CompressionStream('deflate'))).arrayBuffer());
  const compressed = await mapInBatches(blocks, deflate);

  const bytes = new Uint8Array(compressed.reduce((sum, block) => sum + 8 + block.length, HEADER + HASH));
  const view = new DataView(bytes.buffer);
  bytes.set(MAGIC);
  view.setUint32(VERSION_AT, VERSION, true);
  view.setBigUint64(LENGTH_AT, BigInt(bytes.length), true);
  bytes.set(await sha256(module), HASH_AT);
  let at = HEADER;
  for (const [index, block] of compressed.entries()) {
    view.setUint32(at, blocks[index]!.length, true);
    view.setUint32(at + 4, block.length, true);
    bytes.set(block, at + 8);
    at += 8 + block.length;
  }
  bytes.set(await sha256(bytes.subarray(0, at)), at);
  return bytes;
}

async function inflate([size, compressed]: [number, Bytes]): Promise<Bytes> {
  let length = 0;
  const limit = new TransformStream<Bytes, Bytes>({
    transform: (chunk, output) => ((length += chunk.length) > size ? output.terminate() : output.enqueue(chunk)),
  });
  const stream = through(compressed, new DecompressionStream('deflate')).pipeThrough(limit);
  const block = await new Response(stream).arrayBuffer().catch(() => undefined);
  if (!block || length !== size) throw invalid('a block has the wrong size');
  return new Uint8Array(block);
}

export async function decode(source: BufferSource, module: BufferSource): Promise<Contents> {
  const bytes = toBytes(source);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (!bytes.length || !startsWith(MAGIC, bytes.subarray(0, MAGIC.length))) throw invalid('the file is not a snapshot');
  if (bytes.length < HEADER) throw invalid('it is truncated');
  const [version, length] = [view.getUint32(VERSION_AT, true), Number(view.getBigUint64(LENGTH_AT, true))];
  if (version !== VERSION) throw invalid(`it has format version ${version}, and this release reads up to ${VERSION}`);
  if (bytes.length !== length) {
    throw invalid(`it ${bytes.length < length ? 'is truncated' : 'has been altered'}: it has ${bytes.length} bytes rather than ${length}`);
  }
  if (!startsWith(bytes.subarray(HASH_AT), await sha256(module))) throw invalid('it was taken of another module');
  const end = length - HASH;
  if (!startsWith(bytes.subarray(end), await sha256(bytes.subarray(0, end)))) throw invalid('it has been altered: its checksum is wrong');

  const blocks: [number, Bytes][] = [];
  for (let at = HEADER; at < end; ) blocks.push([view.getUint32(at, true), bytes.subarray(at + 8, (at += 8 + view.getUint32(at + 4, true)))]);
  const [first, frames, ...runs] = blocks;
  if (!first || !frames) throw invalid('it has too few blocks');
  const manifest = JSON.parse(new TextDecoder().decode(await inflate(first))) as Manifest;
  const frameBytes = manifest.tasks.reduce((sum, task) => sum + task.frameBytes, 0);
  if (frameBytes !== frames[0] || manifest.runs.length !== runs.length || runs.some(([size]) => size > RUN_PAGES * PAGE)) {
    throw invalid('its blocks do not match its manifest');
  }
  return { manifest, frames: await inflate(frames), runs: await mapInBatches(runs, inflate) };
}

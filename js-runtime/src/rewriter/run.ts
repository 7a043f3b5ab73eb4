// Runs the rewriter, which is the crate compiled to wasm. rewriter/src/lib.rs is the other side.

/** The files that the rewriter sees. A method fails by throwing. */
export interface Files {
  read(path: string): Uint8Array;
  write(path: string, bytes: Uint8Array): void;
  print?(line: string): void;
}

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** Calls an entry point with `request` as JSON. Each run has a new instance, so its memory is freed. */
export function run(rewriter: WebAssembly.Module, entry: 'command' | 'transform', request: unknown, files: Files): number {
  let reply: Uint8Array = encoder.encode(JSON.stringify(request));
  const bytes = (address: number, length: number) => new Uint8Array(memory.buffer, address >>> 0, length >>> 0);
  const text = (address: number, length: number) => decoder.decode(bytes(address, length));
  /** Returns the length of the reply, inverted if that is an error's message. */
  const answer = (action: () => Uint8Array | void) => {
    try {
      return (reply = action() ?? new Uint8Array()).length;
    } catch (error) {
      return ~(reply = encoder.encode((error as Error).message)).length;
    }
  };
  const host = {
    take: (address: number) => bytes(address, reply.length).set(reply),
    read_file: (path: number, length: number) => answer(() => files.read(text(path, length))),
    write_file: (path: number, length: number, data: number, size: number) =>
      answer(() => files.write(text(path, length), bytes(data, size))),
    print: (line: number, length: number) => files.print?.(text(line, length)),
  };
  const { exports } = new WebAssembly.Instance(rewriter, { host });
  const memory = exports.memory as WebAssembly.Memory;
  return (exports[entry] as (length: number) => number)(reply.length);
}

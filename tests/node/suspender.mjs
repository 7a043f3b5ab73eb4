// Suspends rewritten instances and resumes them at once. It uses only what browsers have too.

const GARBAGE = 0xa5;
const PAGE = 65536;
// (module (import "" "" (func)) (export "" (func 0))), which makes a function that a table accepts.
const ADAPTER = [0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 2, 5, 1, 0, 0, 0, 0, 7, 4, 1, 0, 0, 0];

export const compile = (bytes) => new WebAssembly.Module(Uint8Array.from(bytes));

/** Adds pages to a memory, and returns a buffer in them. */
export function newBuffer(memory) {
  let pointer = Number;
  try {
    memory.grow(0);
  } catch {
    pointer = BigInt;
  }
  const Words = pointer === BigInt ? BigUint64Array : Uint32Array;
  const base = Number(memory.grow(pointer(4))) * PAGE;
  const start = base + 2 * Words.BYTES_PER_ELEMENT;
  const header = () => new Words(memory.buffer, base, 2);
  return {
    address: pointer(base),
    used: () => Number(header()[0]) - start,
    reset: () => header().set([pointer(start), pointer(base + 4 * PAGE)]),
    scribble: (length) => new Uint8Array(memory.buffer, start, length).fill(GARBAGE),
  };
}

/** Instances that call each other are all suspended together, each into its own buffer. */
export class Suspender {
  suspensions = 0;
  isSuspended = false;
  #maySuspend = false;
  #attached = [];

  attach(exports, buffer, period) {
    this.#attached.push({ exports, buffer, used: 0 });
    if (!exports.asyncify_counter) return;
    const pause = () => {
      exports.asyncify_counter.value = period;
      this.hasPaused();
    };
    exports.asyncify_counter.value = period;
    exports.asyncify_pause.set(0, new WebAssembly.Instance(compile(ADAPTER), { '': { '': pause } }).exports['']);
  }

  /** For an import: starts an unwind and returns false, or returns true if the import is to go ahead. */
  hasPaused() {
    if (!this.#maySuspend || !this.#attached.length) return true;
    this.isSuspended = !this.isSuspended;
    for (const { exports, buffer, used } of this.#attached) {
      if (this.isSuspended) {
        buffer.reset();
        exports.asyncify_start_unwind(buffer.address);
      } else {
        exports.asyncify_stop_rewind();
        // The guest could catch an exception, but not a failed comparison.
        if (buffer.used() !== 0) this.suspensions = NaN;
        buffer.scribble(used);
      }
    }
    return !this.isSuspended;
  }

  call(entry, whileSuspended) {
    for (;;) {
      let result;
      this.#maySuspend = true;
      try {
        result = entry();
      } finally {
        this.#maySuspend = false;
      }
      if (Number.isNaN(this.suspensions)) throw new Error('a rewind left frames in the buffer');
      if (!this.isSuspended) return result;
      this.suspensions++;
      for (const { exports } of this.#attached) exports.asyncify_stop_unwind();
      whileSuspended?.();
      for (const one of this.#attached) {
        one.used = one.buffer.used();
        one.exports.asyncify_start_rewind(one.buffer.address);
      }
    }
  }
}

// Reads saved stacks: which functions are on them.
import { runtimes } from './runtime/link.js';
import { framesOf } from './runtime/window.js';

export interface Frame {
  /** The function's index, which is the same before and after the rewrite. */
  function: number;
  name: string | undefined;
  /** Which of the function's calls that may suspend it is in. */
  site: number;
}

class Reader {
  at = 0;
  constructor(readonly bytes: Uint8Array) {}

  get isDone(): boolean {
    return this.at >= this.bytes.length;
  }

  number(): number {
    let value = 0;
    for (let scale = 1, byte = 128; byte >= 128; scale *= 128) value += ((byte = this.bytes[this.at++] ?? 0) % 128) * scale;
    return value;
  }

  chunk(): Uint8Array {
    const length = this.number();
    return this.bytes.subarray(this.at, (this.at += length));
  }
}

function section(module: WebAssembly.Module, name: string): Reader {
  return new Reader(new Uint8Array(WebAssembly.Module.customSections(module, name)[0] ?? new ArrayBuffer(0)));
}

function functionNames(module: WebAssembly.Module): Map<number, string> {
  const FUNCTIONS = 1;
  const names = new Map<number, string>();
  for (const subsections = section(module, 'name'); !subsections.isDone; ) {
    const [id, entries] = [subsections.number(), new Reader(subsections.chunk())];
    for (entries.number(); id === FUNCTIONS && !entries.isDone; ) names.set(entries.number(), new TextDecoder().decode(entries.chunk()));
  }
  return names;
}

/** Decodes the saved stacks of one module, and remembers every function that it has seen on them. */
export class Backtraces {
  readonly #names: Map<number, string>;
  readonly #words: number[] = [];
  readonly #mostSites: number;
  readonly #seen = new Set<number>();

  constructor(module: WebAssembly.Module) {
    const sizes = section(module, 'asyncify.frames');
    this.#mostSites = sizes.number();
    while (!sizes.isDone) this.#words.push(sizes.number());
    if (!this.#words.length) throw new Error('the module was not rewritten, or was stripped afterwards');
    this.#names = functionNames(module);
  }

  /** Decodes the bytes of a buffer from its start to its position. The innermost frame comes first. */
  decode(saved: ArrayBufferView): Frame[] {
    const view = new DataView(saved.buffer, saved.byteOffset, saved.byteLength);
    const frames: Frame[] = [];
    for (let top = saved.byteLength; top > 0; ) {
      const word = top < 4 ? NaN : ~view.getUint32(top - 4, true) >>> 0;
      const index = word % this.#words.length;
      const bytes = 4 * (this.#words[index] ?? 0);
      const site = Math.floor(word / this.#words.length);
      if (!bytes || bytes > top || site >= this.#mostSites) throw new Error('the bytes are not a stack that this module saved');
      frames.push({ function: index, name: this.#names.get(index), site });
      top -= bytes;
    }
    for (const frame of frames) this.#seen.add(frame.function);
    return frames.toReversed();
  }

  /** The stack of each call that is suspended in an instance of the runtime. */
  suspended(instance: WebAssembly.Instance): Frame[][] {
    const tasks = [...(runtimes.get(instance)?.tasks ?? [])].filter((task) => task.suspender);
    return tasks.map((task) => this.decode(framesOf(task)));
  }

  /** Decodes every stack that an instance of the runtime saves from now on. */
  record(instance: WebAssembly.Instance): void {
    const runtime = runtimes.get(instance);
    if (!runtime) throw new TypeError('record takes an Instance of wasm-asyncify');
    const { window } = runtime;
    const stopUnwind = window.stopUnwind.bind(window);
    window.stopUnwind = (task) => {
      stopUnwind(task);
      this.decode(framesOf(task));
    };
  }

  /** The functions seen so far, one a line, for `--only @file`. */
  onlyList(): string {
    const patterns = [...this.#seen].toSorted((a, b) => a - b).map((index) => {
      // A name that a list cannot hold is given by its index.
      const name = this.#names.get(index) ?? '';
      return /^[^\s,]([^\r\n]*\S)?$/.test(name) && (this.#seen.size > 1 || !name.includes(',')) ? name : index;
    });
    return patterns.map((pattern) => `${pattern}\n`).join('');
  }
}

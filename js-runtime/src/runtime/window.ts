// Frames pass through a small window in the module's memory (docs/abi.md), to and from arrays here.
//
// No guest code runs during an unwind or a rewind, so the window can be anywhere: its contents are put
// back afterwards. Only in a shared memory, where other threads do run, must it be a place of our own.
import type { AnyFunction, Controls } from './description.js';
import { isOnTop, type Task } from './task.js';

// In words of 4 bytes.
const POSITION = 4;
const STACK_POINTER = 8;
const RANK = 10;
const REQUEST = 11;
const FRAMES = 12;
const WORDS = 256;
const HIGH = 2 ** 32;
const POOLED = 64;

/** Copies at least the words from `start` to `end`. Beyond a few, it is quicker to copy all that there are. */
function copy(from: Int32Array, to: Int32Array, start: number, end: number): void {
  if (end - start > 20) to.set(from);
  else for (let index = start; index < end; index++) to[index] = from[index]!;
}

/** A task's saved frames. Its array starts as the window does, with room for a header. */
export const framesOf = ({ frames, words }: Task): Int32Array => frames?.subarray(FRAMES, FRAMES + words) ?? new Int32Array();

export function setFrames(task: Task, frames: Int32Array): void {
  (task.frames = new Int32Array(Math.max(WORDS, FRAMES + (task.words = frames.length)))).set(frames, FRAMES);
}

export class Window {
  readonly #backup = new Int32Array(WORDS);
  readonly #pool: Int32Array[] = [];
  readonly #startUnwind;
  readonly #startRewind;
  readonly #stop;
  #view: Int32Array = new Int32Array(0);
  /** Its address, once that has been chosen. */
  place: number | undefined;
  #address = -1;
  #pointer: number | bigint = 0;
  /** How many words of the window have to be put back. */
  #dirty = 0;

  constructor(
    readonly exports: Controls,
    readonly memory: WebAssembly.Memory,
    readonly is64: boolean,
  ) {
    this.#startUnwind = exports.asyncify_start_unwind;
    this.#startRewind = exports.asyncify_start_rewind;
    this.#stop = exports.asyncify_stop_unwind;
  }

  address(value: number): number | bigint {
    return this.is64 ? BigInt(value) : value;
  }

  /** Takes memory from the guest's allocator or, if allowed, from the engine. Returns 0 if there is none. */
  allocate(bytes: number, mayMalloc: boolean, mayGrow: boolean): number {
    try {
      const malloc = mayMalloc && (this.exports.malloc as AnyFunction | undefined);
      const address = malloc ? malloc(this.address(bytes)) : 0;
      if (address || !mayGrow) return this.is64 ? Number(address) : (address as number) >>> 0;
      return Number(this.memory.grow(this.address(Math.ceil(bytes / 65536)) as number)) * 65536;
    } catch {
      return 0;
    }
  }

  /** Chooses the window's place. It must not wait for a suspension, which may be inside `malloc`. */
  prepare(): void {
    if (this.#address >= 0) return;
    const { buffer } = this.memory;
    const address = this.place ?? (buffer instanceof ArrayBuffer ? 0 : this.allocate(4 * WORDS, true, true) || -1);
    if (address < 0) throw new RangeError('no room in the shared memory: export malloc, or rewrite with --own-memory');
    if (!buffer.byteLength) this.allocate(4 * WORDS, false, true);
    this.#pointer = this.address((this.place = this.#address = address));
  }

  #read(index: number): number {
    return (this.#view[index]! >>> 0) + (this.is64 ? this.#view[index + 1]! * HIGH : 0);
  }

  #write(index: number, value: number): void {
    this.#view[index] = value;
    if (this.is64) this.#view[index + 1] = value / HIGH;
  }

  /** Borrows the first `words` of the window. */
  #borrow(words: number): void {
    // A view has no length once the memory has grown.
    if (!this.#view.length) this.#view = new Int32Array(this.memory.buffer, this.#address, WORDS);
    copy(this.#view, this.#backup, 0, (this.#dirty = words));
  }

  #writeHeader(used: number, stackPointer: number, rank: number): void {
    const view = this.#view;
    view[0] = view[1] = view[2] = view[3] = -1;
    view[STACK_POINTER + 1] = view[REQUEST] = 0;
    view[RANK] = rank;
    this.#write(POSITION, this.#address + 4 * (FRAMES + used));
    this.#write(POSITION + (this.is64 ? 2 : 1), this.#address + 4 * WORDS);
    this.#write(STACK_POINTER, stackPointer);
  }

  /** Ends an unwind or a rewind, and returns the stack pointer. */
  close(): number {
    this.#stop();
    const stackPointer = this.#read(STACK_POINTER);
    copy(this.#backup, this.#view, 0, this.#dirty);
    return stackPointer;
  }

  /** Moves the frames that are in the window to the end of the task's, and returns their size. */
  #drain(task: Task): number {
    const used = (this.#read(POSITION) - this.#address) / 4 - FRAMES;
    const frames = (task.frames ??= this.#pool.pop() ?? new Int32Array(WORDS));
    const end = FRAMES + task.words;
    if (end === FRAMES) copy(this.#view, frames, FRAMES, FRAMES + used);
    else {
      if (end + used > frames.length) (task.frames = new Int32Array(2 * (end + used))).set(frames);
      task.frames.set(this.#view.subarray(FRAMES, FRAMES + used), end);
    }
    task.words += used;
    return used;
  }

  /** Moves the last of a task's frames into the window, perhaps over its header too, and returns their size. */
  #fill(task: Task): number {
    const frames = task.frames!;
    const used = Math.min(task.words, WORDS - FRAMES);
    const first = (task.words -= used);
    copy(frames.length === WORDS ? frames : frames.subarray(first, first + WORDS), this.#view, FRAMES, FRAMES + used);
    return used;
  }

  startUnwind(task: Task): void {
    this.#borrow(WORDS);
    this.#dirty = FRAMES;
    this.#writeHeader(0, 0, task.suspender!.rank);
    this.#startUnwind(this.#pointer);
  }

  stopUnwind(task: Task): void {
    this.#dirty += this.#drain(task);
    const stackPointer = this.close();
    // Under a newer call, the pointer has been moved out of that one's way.
    if (isOnTop(task)) task.stackPointer = stackPointer;
  }

  startRewind(task: Task, setsStackPointer: boolean): void {
    this.#borrow(FRAMES + task.words);
    this.#writeHeader(this.#fill(task), setsStackPointer ? task.stackPointer : 0, task.suspender?.rank ?? 0);
    this.#startRewind(this.#pointer);
  }

  /** Empties or fills the window if that is what the module has called for, and returns whether it had. */
  slide(task: Task, isRewinding: boolean): boolean {
    if (!this.#view[REQUEST]) return false;
    this.#drain(task);
    this.#dirty = WORDS;
    this.#writeHeader(isRewinding ? this.#fill(task) : 0, 0, task.suspender!.rank);
    return true;
  }

  /** Sets the stack pointer, unless given 0, and returns it. */
  stackPointer(value: number): number {
    this.#borrow(FRAMES);
    this.#writeHeader(0, value, 0);
    this.#startRewind(this.#pointer);
    return this.close();
  }

  /** Frees what a task that has ended had kept. */
  release(task: Task): void {
    if (!task.frames) return;
    const release = this.exports.asyncify_release as AnyFunction | undefined;
    if (release) {
      // A task that failed half-way may still have frames, whose top leads to its references.
      this.startRewind(task, false);
      release(this.address(this.#address + 4 * POSITION));
      this.close();
    }
    if (this.#pool.length < POOLED && task.frames.length === WORDS) this.#pool.push(task.frames);
    task.frames = undefined;
  }
}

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

export class Window {
  readonly #backup = new Int32Array(WORDS);
  readonly #pool: Int32Array[] = [];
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
  ) {}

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

  /** Borrows the first `words` of the window, and writes its header. */
  #open(words: number, stackPointer: number, rank: number): void {
    // A view has no length once the memory has grown.
    if (!this.#view.length) this.#view = new Int32Array(this.memory.buffer, this.#address, WORDS);
    const view = this.#view;
    if (words > 48) this.#backup.set(view);
    else for (let index = 0; index < words; index++) this.#backup[index] = view[index]!;
    this.#dirty = words;
    view[0] = view[1] = view[2] = view[3] = -1;
    view[STACK_POINTER + 1] = view[REQUEST] = 0;
    view[RANK] = rank;
    this.#write(POSITION, this.#address + 4 * FRAMES);
    this.#write(POSITION + (this.is64 ? 2 : 1), this.#address + 4 * WORDS);
    this.#write(STACK_POINTER, stackPointer);
  }

  /** Ends an unwind or a rewind, and returns the stack pointer. */
  #close(): number {
    this.exports.asyncify_stop_unwind();
    const view = this.#view;
    const stackPointer = this.#read(STACK_POINTER);
    if (this.#dirty > 48) view.set(this.#backup);
    else for (let index = 0; index < this.#dirty; index++) view[index] = this.#backup[index]!;
    return stackPointer;
  }

  /** Moves the frames that are in the window to the end of the task's, and returns their size. */
  #drain(task: Task): number {
    const view = this.#view;
    const used = (this.#read(POSITION) - this.#address) / 4 - FRAMES;
    let frames = (task.frames ??= this.#pool.pop() ?? new Int32Array(16));
    const { words } = task;
    if (words + used > frames.length) {
      (task.frames = new Int32Array(2 * (words + used))).set(frames);
      frames = task.frames;
    }
    for (let index = 0; index < used; index++) frames[words + index] = view[FRAMES + index]!;
    task.words += used;
    this.#write(POSITION, this.#address + 4 * FRAMES);
    return used;
  }

  #fill(task: Task): void {
    const view = this.#view;
    const frames = task.frames!;
    const used = Math.min(task.words, WORDS - FRAMES);
    const first = (task.words -= used);
    for (let index = 0; index < used; index++) view[FRAMES + index] = frames[first + index]!;
    this.#write(POSITION, this.#address + 4 * (FRAMES + used));
  }

  startUnwind(task: Task): void {
    this.#open(WORDS, 0, task.suspender!.rank);
    this.#dirty = FRAMES;
    this.exports.asyncify_start_unwind(this.#pointer);
  }

  stopUnwind(task: Task): void {
    this.#dirty += this.#drain(task);
    const stackPointer = this.#close();
    // Under a newer call, the pointer has been moved out of that one's way.
    if (isOnTop(task)) task.stackPointer = stackPointer;
  }

  startRewind(task: Task, setsStackPointer: boolean): void {
    this.#open(FRAMES + task.words, setsStackPointer ? task.stackPointer : 0, task.suspender?.rank ?? 0);
    this.#fill(task);
    this.exports.asyncify_start_rewind(this.#pointer);
  }

  stopRewind(): void {
    this.#close();
  }



  /** Empties or fills the window if that is what the module has called for, and returns whether it had. */
  slide(task: Task, isRewinding: boolean): boolean {
    if (!this.#view[REQUEST]) return false;
    this.#view[REQUEST] = 0;
    this.#drain(task);
    if (isRewinding) this.#fill(task);
    else this.#dirty = WORDS;
    return true;
  }

  /** Sets the stack pointer, unless given 0, and returns it. */
  stackPointer(value: number): number {
    this.#open(FRAMES, value, 0);
    this.exports.asyncify_start_rewind(this.#pointer);
    return this.#close();
  }

  /** Frees what a task that has ended had kept. */
  release(task: Task): void {
    const release = this.exports.asyncify_release as AnyFunction | undefined;
    if (!task.frames) return;
    if (release) {
      // A task that failed half-way may still have frames, whose top leads to its references.
      this.startRewind(task, false);
      release(this.address(this.#address + 4 * POSITION));
      this.#close();
    }
    if (this.#pool.length < POOLED) this.#pool.push(task.frames);
    task.frames = undefined;
  }
}

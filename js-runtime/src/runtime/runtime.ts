// Runs the calls of one instance: starts them, suspends them in imports, and resumes them.
import type { AnyFunction, Controls, Description } from './description.js';
import { Stacks } from './stacks.js';
import { isOnTop, PAUSE, type Suspender, Task } from './task.js';
import { Window } from './window.js';

const NORMAL = 0;
const UNWINDING = 1;
const REWINDING = 2;
const LEFT_OUT = 'a function on the stack was not instrumented: rewrite with --checks to find it';

/** The call whose wasm frames are on top of the engine's stack, with no JavaScript above them. */
let current: Task | undefined;

/** The imports that a runtime has wrapped. */
const wrappers = new WeakSet<AnyFunction>();

/** Wraps an import that does not suspend, so that nothing it calls can unwind into it. */
export function barrier(callee: AnyFunction): AnyFunction {
  if (wrappers.has(callee)) return callee;
  return (...args) => {
    const task = current;
    current = undefined;
    try {
      return callee(...args);
    } finally {
      current = task;
    }
  };
}

const isPromise = (value: unknown): value is PromiseLike<unknown> =>
  typeof value === 'object' && typeof (value as PromiseLike<unknown> | null)?.then === 'function';

function abortable(value: unknown, signal: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(signal.reason);
    if (signal.aborted) abort();
    signal.addEventListener('abort', abort);
    void Promise.resolve(value).then(resolve, reject).then(() => signal.removeEventListener('abort', abort));
  });
}

export class Runtime {
  window!: Window;
  stacks: Stacks | undefined;
  /** The calls that are suspended or have yet to start. */
  readonly tasks = new Set<Task>();
  /** The calls that wait for a place on a shadow stack. */
  readonly queue = new Set<Task>();
  readonly suspenders: Suspender[] = [];
  /** The innermost call that is on the engine's stack. */
  running: Task | undefined;
  /** How many calls are suspended at pause points, and so may be inside `malloc`. */
  paused = 0;
  #state = NORMAL;

  constructor(readonly description: Description) {}

  attach(exports: Controls, imports: WebAssembly.Imports | undefined, sharesStack: boolean): void {
    const { memory: [first, second], pointer, stack } = this.description;
    const memory = second === undefined ? first !== undefined && exports[first] : imports![first!]![second];
    if (!memory) throw new WebAssembly.LinkError('the memory is not exported: rewrite with --export-memory');
    this.window = new Window(exports, memory as WebAssembly.Memory, pointer === 8);
    this.stacks = sharesStack && stack ? new Stacks(this.window, stack) : undefined;
  }

  /** The call that an import could suspend at this moment. */
  get suspendable(): Task | undefined {
    return current === this.running ? current : undefined;
  }

  /** Gives an import its rank, if it may suspend. Imports must come here in the module's order. */
  enrol(name: string): Suspender | undefined {
    if (this.description.imports?.includes(name) === false && name !== PAUSE) return;
    const suspender = { name, rank: this.suspenders.length };
    this.suspenders.push(suspender);
    return suspender;
  }

  /** Wraps an import. `check` sees each new call of it first. */
  wrap(callee: AnyFunction, name: string, suspender: Suspender | undefined, check?: () => void): AnyFunction {
    const kinds = this.description.results?.[name] ?? '0';
    const hasJunk = !kinds.includes('x');
    const junk = (kind: string) => ({ 0: 0, n: 0n, r: null, f: this.window.exports.asyncify_get_state })[kind];
    const unwinding = () => (kinds === '0' ? 0 : kinds.length > 1 ? [...kinds].map(junk) : junk(kinds));

    const wrapper: AnyFunction = (...args) => {
      const caller = current;
      const task = this.suspendable;
      if (this.#state !== NORMAL && suspender) {
        if (task && this.window.slide(task, this.#state === REWINDING)) return unwinding();
        if (this.#state === UNWINDING || task?.suspender !== suspender) throw this.#fail(LEFT_OUT);
        const { outcome, value } = task;
        this.window.close();
        this.#state = NORMAL;
        task.suspender = task.suspenderArgs = task.outcome = task.value = undefined;
        if (outcome === 'value') return value;
        if (outcome === 'error') throw value;
      }

      check?.();
      let result: unknown;
      current = undefined;
      try {
        result = callee(...args);
      } catch (error) {
        if (!task || isOnTop(task)) throw error;
        result = Promise.reject(error);
      } finally {
        current = caller;
      }
      // A call that the import started may be suspended just below this one's variables.
      if (!isPromise(result) && (!task || isOnTop(task))) return result;

      if (!suspender) throw this.#fail(`${name} has to wait, but was not marked as suspending: add it to --imports`);
      if (!task) throw this.#fail(`${name} returned a promise, but was not called from an asynchronous export`);
      if (!hasJunk) throw this.#fail(`${name} cannot suspend: its result must be nullable`);
      task.suspender = suspender;
      task.suspenderArgs = args;
      this.#await(task, result);
      this.#state = UNWINDING;
      this.window.startUnwind(task);
      return unwinding();
    };
    wrappers.add(wrapper);
    return wrapper;
  }

  #fail(message: string): Error {
    const error = new Error(message);
    if (this.running) this.running.failure ??= error;
    return error;
  }

  #await(task: Task, value: unknown): void {
    task.onValue ??= (result) => this.settle(task, 'value', result);
    task.onError ??= (error) => this.settle(task, 'error', error);
    (task.signal ? abortable(value, task.signal) : Promise.resolve(value)).then(task.onValue, task.onError);
  }

  settle(task: Task, outcome: Task['outcome'], value: unknown): void {
    if (!task.suspender) return;
    task.outcome = outcome;
    task.value = value;
    if (isOnTop(task)) this.#continue(task);
  }

  call(entry: AnyFunction, args: unknown[], signal?: AbortSignal): Promise<unknown> {
    const task = new Task(entry, args, signal);
    try {
      signal?.throwIfAborted();
      this.window.prepare();
      if (this.stacks && ((this.queue.size && !this.running) || !this.stacks.assign(task, this.running, !this.paused))) {
        this.queue.add(task);
      } else {
        const result = this.#run(task);
        if (!task.suspender) return Promise.resolve(result);
      }
    } catch (error) {
      return Promise.reject(error);
    }
    return this.adopt(task);
  }

  /** Keeps a call that has to wait, and returns the promise of its result. */
  adopt(task: Task): Promise<unknown> {
    this.tasks.add(task);
    return new Promise((resolve, reject) => {
      task.resolve = resolve;
      task.reject = reject;
    });
  }

  #continue(task: Task): void {
    try {
      const result = this.#run(task);
      if (task.suspender) return;
      task.resolve!(result);
    } catch (error) {
      task.reject!(error);
    }
    this.tasks.delete(task);
  }

  /** Runs a call until it ends, or is suspended and so has a `suspender`. */
  #run(task: Task): unknown {
    const { running: outer, stacks, window } = this;
    const caller = current;
    let hasFailed = true;
    if (this.#state !== NORMAL) throw this.#fail(LEFT_OUT);
    stacks?.enter(task, outer);
    this.running = current = task;
    try {
      if (task.suspender) {
        if (task.suspender.name === PAUSE) this.paused--;
        this.#state = REWINDING;
        window.startRewind(task, !!stacks);
      } else task.signal?.throwIfAborted();
      const result = task.entry(...task.args);
      if (this.#state === REWINDING) this.#fail(LEFT_OUT);
      if (task.failure) throw task.failure;
      hasFailed = false;
      return result;
    } finally {
      if (this.#state === UNWINDING) window.stopUnwind(task);
      else if (this.#state === REWINDING) window.close();
      this.#state = NORMAL;
      this.running = outer;
      current = caller;
      if (hasFailed) task.suspender = undefined;
      if (!task.suspender) window.release(task);
      else if (task.suspender.name === PAUSE) this.paused++;
      stacks?.leave(task, outer, hasFailed);
      if (!task.suspender && (this.queue.size || task.stack?.tasks.length)) queueMicrotask(() => this.wake(task));
    }
  }

  /** Runs what had to wait for the end of a call. */
  wake(ended?: Task): void {
    const next = ended?.stack?.tasks.at(-1);
    if (next?.outcome) this.#continue(next);
    for (const task of this.queue) {
      if (this.stacks?.assign(task, undefined, !this.paused) === false) break;
      this.queue.delete(task);
      this.#continue(task);
    }
  }
}

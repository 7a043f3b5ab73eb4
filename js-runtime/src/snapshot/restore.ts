import type { AnyFunction } from '../runtime/description.js';
import type { Runtime } from '../runtime/runtime.js';
import { replaceEntries } from '../runtime/table.js';
import { PAUSE, Task } from '../runtime/task.js';
import { setFrames } from '../runtime/window.js';
import { isZero } from './capture.js';
import { type Contents, invalid, PAGE } from './format.js';
import { stateOf } from './state.js';

export interface ResumedCall {
  /** The export that was called. */
  name: string;
  result: Promise<unknown>;
}

function grow(memory: WebAssembly.Memory, pages: number): void {
  try {
    memory.grow(pages);
  } catch (error) {
    // A 64-bit memory takes a BigInt, and nothing else says which kind this is.
    if (!(error instanceof TypeError)) throw error;
    memory.grow(BigInt(pages) as unknown as number);
  }
}

export function apply(runtime: Runtime, { manifest, frames, runs }: Contents): { calls: ResumedCall[]; resume(): void } {
  const state = stateOf(runtime);
  const fitting = <T>(value: T | undefined | false): T => {
    if (value === undefined || value === false) throw invalid('it does not fit the module');
    return value;
  };
  fitting(manifest.words.length === state.words && manifest.memories.length === state.memories.length);
  manifest.words.forEach((word, index) => state.set(index, BigInt(word)));
  const functionAt = (position: number | null) => (position === null ? null : fitting(state.functions[position]));
  for (const [name, table] of state.tables) replaceEntries(table, fitting(manifest.tables[name]).map(functionAt));
  for (const [name, global] of state.globals) global.value = functionAt(fitting(manifest.globals[name]));

  for (const [index, memory] of state.memories.entries()) {
    const pages = memory.buffer.byteLength / PAGE;
    fitting(manifest.memories[index]! >= pages);
    grow(memory, manifest.memories[index]! - pages);
    for (let page = 0; page < pages; page++) if (!isZero(memory, page)) new Uint8Array(memory.buffer, page * PAGE, PAGE).fill(0);
  }
  manifest.runs.forEach(([memory, first], index) => new Uint8Array(fitting(state.memories[memory]).buffer).set(runs[index]!, first * PAGE));
  runtime.window.place = manifest.window ?? undefined;
  runtime.window.prepare();

  const tasks = new Map<number, Task>();
  let at = 0;
  const calls = manifest.tasks.map((saved) => {
    // A string converts to an `i64` as it is.
    const task = new Task(fitting(runtime.window.exports[saved.export]) as AnyFunction, saved.arguments);
    tasks.set(saved.id, task);
    if (saved.import === null) runtime.queue.add(task);
    else {
      task.suspender = fitting(runtime.suspenders.find(({ name }) => name === saved.import));
      task.suspenderArgs = saved.importArguments;
      setFrames(task, new Int32Array(frames.buffer.slice(at, (at += saved.frameBytes))));
      if (saved.import === PAUSE) runtime.paused++;
    }
    return { name: saved.export, result: runtime.adopt(task) };
  });

  for (const [index, saved] of manifest.stacks.entries()) {
    const { all, idle } = fitting(runtime.stacks);
    const stack = (all[index] = { top: saved.top, tasks: saved.tasks.map(([id]) => fitting(tasks.get(id))) });
    stack.tasks.forEach((task, position) => Object.assign(task, { stack, stackPointer: saved.tasks[position]![1] }));
    if (index && !stack.tasks.length) idle.push(stack);
  }

  const resume = () => {
    const suspended = [...tasks.values()].filter((task) => task.suspender);
    tasks.clear();
    for (const task of suspended) runtime.settle(task, 'repeat', undefined);
    runtime.wake();
  };
  return { calls, resume };
}

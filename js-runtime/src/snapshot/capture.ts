import type { Runtime } from '../runtime/runtime.js';
import { entries } from '../runtime/table.js';
import { framesOf } from '../runtime/window.js';
import { type Argument, type Contents, type Manifest, PAGE, RUN_PAGES } from './format.js';
import { cannotSave, stateOf } from './state.js';

/** The exact arguments of a call that has started are in its frames. */
function toArgument(value: unknown): Argument {
  if (typeof value === 'bigint') return String(value);
  return typeof value === 'number' || typeof value === 'string' ? value : typeof value === 'boolean' ? Number(value) : null;
}

export function isZero(memory: WebAssembly.Memory, page: number): boolean {
  const words = new Int32Array(memory.buffer, page * PAGE, PAGE / 4);
  for (let index = 0; index < words.length; index++) if (words[index]) return false;
  return true;
}

/** Copies everything at once, so that the instance can go on while it is compressed. */
export function capture(runtime: Runtime, host: unknown): Contents {
  const state = stateOf(runtime);
  const blocker = state.blockers[state.blocker()];
  if (blocker) throw cannotSave(blocker);

  const positions = new Map(state.functions.map((value, position) => [value, position]));
  const position = (value: unknown, name: string) => {
    if (value !== null && !positions.has(value)) throw cannotSave(`a function from outside the module in ${state.describe(name)}`);
    return positions.get(value) ?? null;
  };
  const exportNames = new Map(Object.entries(runtime.window.exports).map(([name, value]) => [value as unknown, name]));
  const tasks = [...runtime.tasks];
  const ids = new Map(tasks.map((task, index) => [task, index + 1]));

  const manifest: Manifest = {
    memories: state.memories.map((memory) => memory.buffer.byteLength / PAGE),
    runs: [],
    words: Array.from({ length: state.words }, (_, index) => String(state.get(index))),
    tables: Object.fromEntries(state.tables.map(([name, table]) => [name, entries(table).map((value) => position(value, name))])),
    globals: Object.fromEntries(state.globals.map(([name, global]) => [name, position(global.value, name)])),
    tasks: tasks.map(({ entry, args, suspender, suspenderArgs = [], words }, index) => {
      const name = exportNames.get(entry);
      if (name === undefined) throw cannotSave('a call that was made through a table');
      if (!suspender && args.some((value) => value !== null && toArgument(value) === null)) throw cannotSave(`a reference passed to "${name}"`);
      const [given, passed] = [args.map(toArgument), suspenderArgs.map(toArgument)];
      return { id: index + 1, export: name, arguments: given, import: suspender?.name ?? null, importArguments: passed, frameBytes: 4 * words };
    }),
    stacks: (runtime.stacks?.all ?? []).map((stack) => ({ top: stack.top, tasks: stack.tasks.map((task) => [ids.get(task)!, task.stackPointer]) })),
    window: runtime.window.place ?? null,
    host: structuredClone(host),
  };

  const frames = new Int32Array(tasks.reduce((sum, task) => sum + task.words, 0));
  let at = 0;
  for (const task of tasks) {
    frames.set(framesOf(task), at);
    at += task.words;
  }

  const runs = [];
  for (const [index, memory] of state.memories.entries()) {
    for (let first = 0, pages = manifest.memories[index]!; first < pages; ) {
      let count = 0;
      while (count < RUN_PAGES && first + count < pages && !isZero(memory, first + count)) count++;
      if (count) {
        manifest.runs.push([index, first]);
        runs.push(new Uint8Array(memory.buffer, first * PAGE, count * PAGE).slice());
      }
      first += count || 1;
    }
  }
  return { manifest, frames: new Uint8Array(frames.buffer), runs };
}

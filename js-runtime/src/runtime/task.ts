import type { AnyFunction } from './description.js';
import type { Stack } from './stacks.js';

/** What the function for pause points is called. No import can be, since those have a dot. */
export const PAUSE = '';

/** The import that a task is suspended in. Pause points count as the last one. */
export interface Suspender {
  name: string;
  /** Its place among the imports that may suspend. */
  rank: number;
}

/** One call of an export. */
export class Task {
  /** Its saved frames, while it is suspended. */
  frames: Int32Array | undefined;
  words = 0;
  suspender: Suspender | undefined;
  suspenderArgs: unknown[] | undefined;
  /** How its import has ended, until that is passed on to the guest. */
  outcome: 'value' | 'error' | 'repeat' | undefined;
  value: unknown;
  /** A misuse, which rejects the call even if the guest catches it. */
  failure: Error | undefined;

  stack: Stack | undefined;
  stackPointer = 0;

  // These are set when it first has to wait.
  resolve: ((value: unknown) => void) | undefined;
  reject: ((error: unknown) => void) | undefined;
  onValue: ((value: unknown) => void) | undefined;
  onError: ((error: unknown) => void) | undefined;

  constructor(
    readonly entry: AnyFunction,
    readonly args: unknown[],
    readonly signal?: AbortSignal,
  ) {}
}

/** Whether no newer call has its variables just below this one's. */
export function isOnTop(task: Task): boolean {
  const tasks = task.stack?.tasks;
  return !tasks || tasks[tasks.length - 1] === task;
}

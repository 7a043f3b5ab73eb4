// Shares out the shadow stack, on which C and Rust keep the variables whose address is taken.
//
// A call that overlaps another gets a stack of its own if memory can be had. Otherwise it starts below
// a suspended call, which then cannot resume until the newer one has ended. Copying stacks out instead
// would not do: a pending import may write to its caller's variables at any time.
import type { StackDescription } from './description.js';
import { isOnTop, type Task } from './task.js';
import type { Window } from './window.js';

/** LLVM lets a leaf function use 128 bytes below the stack pointer. */
const RED_ZONE = 128;

export interface Stack {
  top: number;
  /** The calls on it, oldest first. Only the last may run. */
  tasks: Task[];
}

export class Stacks {
  /** The guest's own comes first. */
  readonly all: Stack[] = [{ top: 0, tasks: [] }];
  readonly idle: Stack[] = [];
  #turn = 0;

  constructor(
    readonly window: Window,
    readonly description: StackDescription,
  ) {}

  /** Finds a new call a place, if there is one. `outer` is the call whose import makes it. */
  assign(task: Task, outer: Task | undefined, mayMalloc: boolean): boolean {
    const main = this.all[0]!;
    task.stack = main.tasks.length ? (this.idle.pop() ?? this.#allocate(mayMalloc) ?? outer?.stack ?? this.#shared()) : main;
    return task.stack !== undefined;
  }

  #allocate(mayMalloc: boolean): Stack | undefined {
    const { size, most, grow } = this.description;
    const start = this.all.length <= most && this.window.allocate(size, mayMalloc, grow);
    if (!start) return;
    const stack = { top: start + size - (start % 16), tasks: [] };
    this.all.push(stack);
    return stack;
  }

  #shared(): Stack | undefined {
    for (let left = this.all.length; left > 0; left--) {
      const stack = this.all[this.#turn++ % this.all.length]!;
      if (stack.top - this.#free(stack) <= this.description.shared) return stack;
    }
  }

  /** The highest address of a stack that no call uses. */
  #free({ top, tasks }: Stack): number {
    const last = tasks[tasks.length - 1];
    return last ? last.stackPointer - RED_ZONE : top;
  }

  /** Before a call starts or resumes. The rewind itself sets the stack pointer of one that resumes. */
  enter(task: Task, outer: Task | undefined): void {
    const main = this.all[0]!;
    const stack = task.stack!;
    const isMainFree = !main.tasks.length;
    if (outer && isOnTop(outer)) outer.stackPointer = this.window.stackPointer(0);
    if (!outer && isMainFree) main.top = this.window.stackPointer(0);
    if (task.suspender) return;
    if (outer || !isMainFree) this.window.stackPointer(this.#free(stack));
    stack.tasks.push(task);
  }

  /** After it has suspended or ended. Between calls, the stack pointer is where anyone can use it. */
  leave(task: Task, outer: Task | undefined, hasFailed: boolean): void {
    const main = this.all[0]!;
    const stack = task.stack!;
    const wasAlone = !outer && stack === main && main.tasks.length === 1;
    if (!task.suspender) {
      if (isOnTop(task)) stack.tasks.pop();
      else stack.tasks.splice(stack.tasks.indexOf(task), 1);
      if (stack !== main && !stack.tasks.length) this.idle.push(stack);
    }
    if (hasFailed || !wasAlone) {
      this.window.stackPointer(outer && isOnTop(outer) ? outer.stackPointer : this.#free(outer?.stack ?? main));
    }
  }
}


// Suspends a long computation at its pause points, so that the event loop gets its turn.
import type { AnyFunction } from './description.js';
import type { Runtime } from './runtime.js';
import { PAUSE } from './task.js';

/** Pause points between two looks at the clock: some tens of microseconds. */
const POINTS = 20_000n;
/** `(module (import "" "" (func)) (export "" (func 0)))`, which makes a function that a table accepts. */
const ADAPTER = [0, 97, 115, 109, 1, 0, 0, 0, 1, 4, 1, 96, 0, 0, 2, 5, 1, 0, 0, 0, 0, 7, 4, 1, 0, 0, 0];

/** Unlike a timer, a message is not delayed or throttled. */
function nextTurn(): Promise<void> {
  return new Promise((resolve) => {
    const { port1, port2 } = new MessageChannel();
    port1.addEventListener('message', () => resolve(port1.close()));
    port1.start();
    port2.postMessage(0);
  });
}

export function sliceTime(runtime: Runtime, milliseconds: number): void {
  const counter = runtime.window.exports.asyncify_counter as WebAssembly.Global | undefined;
  const table = runtime.window.exports.asyncify_pause as WebAssembly.Table;
  if (!counter) {
    if (milliseconds < Infinity) throw new WebAssembly.LinkError('timeSlice needs a module rewritten with --preempt');
    return;
  }
  const rearm = () => (counter.value = milliseconds < Infinity ? POINTS : 0n);
  // The slice belongs to a turn of the event loop, however many calls and microtasks run in it.
  let deadline = 0;
  const afterTurn = () => nextTurn().then(() => void (deadline = 0));
  const look: AnyFunction = () => {
    rearm();
    if (!deadline) {
      deadline = performance.now() + milliseconds;
      void afterTurn();
    }
    return maySuspend && performance.now() >= deadline ? afterTurn() : undefined;
  };
  let maySuspend = false;
  const pause = runtime.wrap(look, PAUSE, runtime.enrol(PAUSE), () => (maySuspend = !!runtime.suspendable));
  const adapter = new WebAssembly.Instance(new WebAssembly.Module(new Uint8Array(ADAPTER)), { '': { '': pause } });
  table.set(0, adapter.exports['']);
  rearm();
}

// Runs modules that follow the protocol of wat/README.md, in Node or in a browser.
import { compile, newBuffer, Suspender } from './suspender.mjs';

function run(module, suspends) {
  const suspender = new Suspender();
  const trace = [];
  const raised = new Set();
  let pausedWith;
  const pause = (argument) => {
    const isResuming = suspender.isSuspended;
    if (!isResuming || argument !== pausedWith) trace.push(`pause ${(pausedWith = argument)}`);
    const isReady = suspender.hasPaused();
    if (isReady && !isResuming) exports.while_suspended?.();
    return isReady;
  };
  const raise = (value) => {
    const exception = { value };
    raised.add(exception);
    throw exception;
  };
  const env = {
    memory: new WebAssembly.Memory({ initial: 1 }),
    pause: (argument) => (pause(argument) ? argument + 1 : 0x5eadbeef),
    pause_and_raise: (value) => pause(value) && raise(value),
    raise,
    box(value) {
      trace.push(`box ${value}`);
      return { value };
    },
    unbox: (box) => box.value,
  };
  const { exports } = new WebAssembly.Instance(module, { env });
  const memory = exports.memory ?? exports.asyncify_memory;
  const buffer = memory && newBuffer(memory);
  if (suspends) suspender.attach(exports, buffer, 2n);

  let result;
  try {
    result = suspender.call(exports.run, exports.while_suspended);
  } catch (error) {
    if (!raised.has(error) && !(error instanceof WebAssembly.Exception)) throw error;
    result = error.value ?? 'a wasm exception';
  }
  const page = exports.memory && new Uint32Array(exports.memory.buffer, 0, 16384).join().replace(/(,0)+$/, '');
  return { result, seen: JSON.stringify([result, exports.global?.value, trace, page]), suspensions: suspender.suspensions };
}

function check({ original, rewritten, expected }) {
  const plain = original && compile(original);
  const drivesItself = plain && WebAssembly.Module.imports(plain).some(({ module }) => module === 'asyncify');
  const actual = run(compile(rewritten), !drivesItself);
  if (expected !== undefined && actual.result !== expected) throw new Error(`${actual.result} is not ${expected}`);
  const wanted = drivesItself || !plain ? actual : run(plain, false);
  if (actual.seen !== wanted.seen) throw new Error(`saw ${actual.seen}\nnot ${wanted.seen}`);
  return actual.suspensions;
}

/** Throws if a case fails, and returns the number of suspensions. */
export function checkAll(cases) {
  let suspensions = 0;
  for (const one of cases) {
    try {
      suspensions += check(one);
    } catch (error) {
      if (one.trap && error instanceof WebAssembly.RuntimeError && error.stack.includes(one.trap)) continue;
      throw new Error(`${one.name}: ${error.stack}`, { cause: error });
    }
  }
  return suspensions;
}

// The JavaScript runtime, beside asyncify-wasm on Binaryen's output and beside the engine's JSPI.
import * as theirs from 'asyncify-wasm';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import * as ours from '../js-runtime/dist/index.js';
import { assemble } from '../js-runtime/test/support/guests.mjs';
import { BINARYEN, median, OURS, rewrite, table } from './common.mjs';

const guest = (global) => assemble(`(import "env" "wait" (func $wait (result i32))) (memory (export "memory") 1) ${global}
  (func $run (export "run") (param $depth i32) (param $rounds i32) (result i32)
    (if (local.get $depth)
      (then (return (i32.add (call $run (i32.sub (local.get $depth) (i32.const 1)) (local.get $rounds)) (local.get $depth)))))
    (loop (br_if 0 (local.tee $rounds (i32.sub (local.get $rounds) (call $wait)))))
    (i32.const 0))
  (func (export "add") (param i32) (result i32) (i32.add (local.get 0) (i32.const 1)))`);
const plain = guest('');
const wait = async () => 1;
const load = async (runtime, tool, bytes) => (await runtime.instantiate(rewrite(tool, bytes).bytes, { env: { wait } })).instance.exports;
const native = (await WebAssembly.instantiate(plain, { env: { wait: new WebAssembly.Suspending(wait) } })).instance.exports;
const runtimes = {
  'asyncify-wasm': await load(theirs, BINARYEN, plain),
  ours: await load(ours, OURS, plain),
  'ours, with a shadow stack': await load(ours, OURS, guest('(global (export "__stack_pointer") (mut i32) (i32.const 65536))')),
  JSPI: { run: WebAssembly.promising(native.run), add: WebAssembly.promising(native.add) },
};

const COUNT = 50_000;
const measures = {
  ...Object.fromEntries([1, 10, 50, 100].map((depth) => [`an await at depth ${depth}`, ({ run }) => run(depth - 1, COUNT)])),
  async 'a call that does not suspend'({ add }) {
    for (let call = 0; call < COUNT; call++) await add(call);
  },
};
const rows = [];
for (const [name, measure] of Object.entries(measures)) {
  // Its buffer has 1,000 bytes, and a deeper stack corrupts memory.
  const overflows = (index) => index === 0 && name.endsWith('100');
  const times = Object.values(runtimes).map(() => []);
  for (let round = 0; round < 11; round++) {
    for (const [index, exports] of Object.values(runtimes).entries()) {
      const start = performance.now();
      if (!overflows(index)) await measure(exports);
      times[index].push(((performance.now() - start) * 1e6) / COUNT);
    }
  }
  rows.push([name, ...times.map((each, index) => (overflows(index) ? 'overflows' : median(each).toFixed(0)))]);
}
table(['ns', ...Object.keys(runtimes)], rows);

setFlagsFromString('--expose-gc');
const kilobytes = () => (runInNewContext('gc')(), (process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers) >> 10);
const [before, start] = [kilobytes(), performance.now()];
const calls = Array.from({ length: 10_000 }, () => runtimes.ours.run(9, 100));
console.log(`10,000 suspended calls: ${kilobytes() - before} KB`);
await Promise.all(calls.splice(0));
console.log(`after their million suspensions, in ${(performance.now() - start).toFixed(0)} ms: ${kilobytes() - before} KB`);
await runtimes.ours.run(9, 1_000_000);
console.log(`after a million more: ${kilobytes() - before} KB`);

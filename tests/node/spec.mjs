// Runs the commands of one spec script, from standard input, on each variant of its modules.
import assert from 'node:assert/strict';
import { json } from 'node:stream/consumers';
import { compile, newBuffer, Suspender } from './suspender.mjs';

const commands = await json(process.stdin);

function run(variant) {
  const suspender = new Suspender();
  const imports = { spectest: { print_i32() {} } };
  const outcomes = [];
  let exports;
  for (const { modules, register, invoke, args, line } of commands) {
    if (register) imports[register] = exports;
    if (modules) {
      exports = new WebAssembly.Instance(compile(modules[variant]), imports).exports;
      if (variant) suspender.attach(exports, newBuffer(exports.asyncify_memory), 1n);
    }
    if (!invoke) continue;
    try {
      outcomes.push([line, suspender.call(() => exports[invoke](...args))]);
    } catch (error) {
      outcomes.push([line, error.constructor.name, error.message]);
    }
  }
  return { outcomes, suspensions: suspender.suspensions };
}

const [original, ...rewritten] = [0, 1, 2].map(run);
for (const { outcomes } of rewritten) assert.deepEqual(outcomes, original.outcomes);
console.log(rewritten[0].suspensions + rewritten[1].suspensions);

import assert from 'node:assert/strict';
import { getEventListeners } from 'node:events';
import { test } from 'node:test';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Instance, instantiate, instantiateStreaming, withSignal } from 'wasm-asyncify';
import { transform } from 'wasm-asyncify/transform';
import { assemble, gates, load, tick } from './support/guests.mjs';

const isOld = { skip: parseInt(process.versions.node) < 24 && 'needs a newer engine' };
const WAIT = '(import "env" "wait" (func $wait (param i32) (result i32)))';
const MEMORY = '(memory (export "memory") 1)';
/** Waits under `n` frames, and returns that result plus 1 + 2 + ... + n. */
const DEEP = `(func $deep (export "deep") (param $n i32) (result i32)
  (if (result i32) (local.get $n)
    (then (i32.add (call $deep (i32.sub (local.get $n) (i32.const 1))) (local.get $n)))
    (else (call $wait (i32.const 7)))))`;
const BASIC = WAIT + MEMORY + DEEP;
const later = async (value) => (await tick(), value);

test('the three ways to instantiate', async () => {
  const { wasm } = await transform(BASIC);
  const imports = { env: { wait: later } };
  const { module, instance } = await instantiate(wasm, imports);
  const response = new Response(wasm, { headers: { 'content-type': 'application/wasm' } });
  const streamed = await instantiateStreaming(Promise.resolve(response), imports);
  for (const each of [instance, new Instance(module, imports), await instantiate(module, imports), streamed.instance]) {
    assert.ok(each instanceof Instance && each instanceof WebAssembly.Instance);
    assert.deepEqual(Object.keys(each.exports), ['memory', 'deep']);
    assert.equal(await each.exports.deep(3), 13);
  }
  await assert.rejects(instantiate(wasm, { env: {} }), WebAssembly.LinkError);
});

test('a plain value does not unwind, and a promise calls the import once', async () => {
  const twice = `${WAIT} (func (export "run") (result i32) (i32.add (call $wait (i32.const 1)) (call $wait (i32.const 2))))`;
  for (const [result, seenAtOnce] of [[(value) => value, [1, 2]], [later, [1]]]) {
    const calls = [];
    const promise = (await load(twice, { wait: (value) => (calls.push(value), result(value)) })).exports.run();
    assert.deepEqual(calls, seenAtOnce);
    assert.equal(await promise, 3);
    assert.deepEqual(calls, [1, 2]);
  }
});

test("stacks of every depth suspend, and the guest's memory is never seen changed", async () => {
  let expected;
  const check = () => assert.deepEqual(Buffer.from(exports.memory.buffer), expected);
  const wait = async (value) => (check(), await Promise.resolve(), check(), exports.memory.grow(0), value);
  const { exports } = await load(BASIC, { wait });
  expected = Buffer.from(new Uint8Array(exports.memory.buffer).map((_, index) => index * 7 + 1));
  new Uint8Array(exports.memory.buffer).set(expected);
  for (const depth of [...Array(260).keys(), 5000]) assert.equal(await exports.deep(depth), 7 + (depth * (depth + 1)) / 2);
  check();
});

test('memories that are imported, empty, absent or grown meanwhile', async () => {
  const memory = new WebAssembly.Memory({ initial: 1 });
  const wait = async (value) => (await Promise.resolve(), memory.grow(1), value);
  for (const declaration of ['(import "env" "memory" (memory 1))', '(memory (export "m") 0)', '']) {
    assert.equal(await (await load(WAIT + declaration + DEEP, { wait, memory })).exports.deep(1000), 500507);
  }
});

test('in a shared memory, the pages that other threads know are not even borrowed', async () => {
  const memory = new WebAssembly.Memory({ initial: 1, maximum: 4, shared: true });
  // It runs in the middle of each unwind, as another thread would.
  const spy = `(func (export "spy") (result i32) (drop (call $deep (i32.const 500))) (i32.const 0) (call $look))`;
  const source = `${WAIT} (import "env" "look" (func $look)) (import "env" "memory" (memory 1 4 shared)) ${DEEP} ${spy}`;
  const seen = [];
  const look = () => void seen.push(new Uint8Array(memory.buffer, 0, 65536).some(Boolean));
  const { exports } = await load(source, { wait: later, look, memory }, { imports: ['env.wait'], remove: ['spy'] });
  await exports.spy();
  assert.deepEqual(seen, [false, false]);
});

test('memory64', isOld, async () => {
  assert.equal(await (await load(`${WAIT} (memory (export "memory") i64 1) ${DEEP}`, { wait: later })).exports.deep(1000), 500507);
});

test('a module that uses string builtins', isOld, async () => {
  const { wasm } = await transform(`(import "wasm:js-string" "length" (func (param externref) (result i32))) ${BASIC}`);
  const module = await WebAssembly.compile(wasm, { builtins: ['js-string'] });
  assert.equal(await new Instance(module, { env: { wait: later } }).exports.deep(1000), 500507);
});

test('i64, multi-value and reference arguments and results', async () => {
  const types = 'i64 f64 externref funcref';
  const source = `(import "env" "echo" (func $echo (param ${types}) (result ${types})))
    (import "env" "big" (func $big (result i64)))
    (func (export "run") (param ${types}) (result i64 ${types} externref)
      (call $big) (call $echo (local.get 0) (local.get 1) (local.get 2) (local.get 3)) (local.get 2))`;
  const { exports } = await load(source, { echo: (...values) => later(values), big: () => later(2n ** 60n) });
  const object = {};
  const results = await exports.run(-5n, 0.5, object, null);
  assert.deepEqual(results, [2n ** 60n, -5n, 0.5, object, null, object]);
  assert.ok(results[3] === object && results[5] === object);
});

test('functions of an exported table', async () => {
  const { exports } = await load(`${BASIC} (table (export "table") 2 funcref) (elem (i32.const 0) $deep)`, { wait: later });
  exports.table.set(1, exports.deep);
  assert.deepEqual([await exports.table.get(0)(2), await exports.table.get(1)(3)], [10, 13]);
  assert.ok(exports.table instanceof WebAssembly.Table && exports.table.get(0) === exports.deep);
});

const CLEANS_UP = `${WAIT} ${MEMORY}
  (func (export "run") (param externref) (result externref)
    try (drop (call $wait (i32.const 1)))
    catch_all (i32.store (i32.const 0) (i32.add (i32.load (i32.const 0)) (i32.const 1))) rethrow 0
    end
    (local.get 0))`;

test("a rejection is thrown inside the guest, and comes out as the same object", async () => {
  const error = new Error('no');
  const { exports } = await load(CLEANS_UP, { wait: () => Promise.reject(error) });
  await assert.rejects(exports.run(null), (thrown) => thrown === error);
  assert.equal(new Int32Array(exports.memory.buffer)[0], 1);
});

test('an abort is thrown inside the guest, and its references are freed', async () => {
  setFlagsFromString('--expose-gc');
  const { wait, open } = gates();
  const { exports } = await load(CLEANS_UP, { wait });
  const controller = new AbortController();
  const run = withSignal(controller.signal, exports.run);

  const finished = run('kept');
  open(1);
  assert.equal(await finished, 'kept');
  await tick();
  assert.equal(getEventListeners(controller.signal, 'abort').length, 0);

  const held = new WeakRef({});
  const aborted = run(held.deref());
  controller.abort('enough');
  await assert.rejects(aborted, (reason) => reason === 'enough');
  await assert.rejects(run(null), (reason) => reason === 'enough');
  open(1);
  await tick();
  runInNewContext('gc')();
  assert.deepEqual([new Int32Array(exports.memory.buffer)[0], held.deref()], [1, undefined]);
});

test('a trap leaves other calls and later calls unharmed', async () => {
  const { exports } = await load(`${BASIC} (func (export "trap") (drop (call $wait (i32.const 0))) unreachable)`, { wait: later });
  const [trapped, other] = [exports.trap(), exports.deep(3)];
  await assert.rejects(trapped, WebAssembly.RuntimeError);
  await assert.rejects(exports.deep(1e7), RangeError);
  assert.deepEqual([await other, await exports.deep(4)], [13, 17]);
});

test('misuse is an error that says what to change', async () => {
  const swallows = `${WAIT} (func (export "run") try (drop (call $wait (i32.const 0))) catch_all end)`;
  const unmarked = await load(swallows, { wait: later }, { imports: [] });
  await assert.rejects(unmarked.exports.run(), /env\.wait .* not marked as suspending: add it to --imports/);
  await assert.rejects(instantiate(assemble(BASIC), { env: { wait: later } }), /not rewritten/);
  await assert.rejects(load(`${WAIT} (memory 1) ${DEEP}`, { wait: later }), /--export-memory/);
  await assert.rejects(load(BASIC, { wait: later }, {}, { timeSlice: 5 }), /--preempt/);
  await assert.rejects(load(`${WAIT} (func $f (drop (call $wait (i32.const 0)))) (start $f)`, { wait: later }), /env\.wait returned a promise/);

  const leftOut = `${WAIT} (func (export "run") (drop (call $wait (i32.const 0))) (drop (call $wait (i32.const 1))))`;
  await assert.rejects((await load(leftOut, { wait: later }, { remove: ['run'] })).exports.run(), /--checks/);
});

test('a time slice lets timers and other calls run during a computation', async () => {
  const source = `(global $stop (mut i32) (i32.const 0))
    (func (export "stop") (global.set $stop (i32.const 1)))
    (func (export "spin") (param i32) (result i32) (loop (br_if 0 (i32.eqz (global.get $stop)))) (local.get 0))`;
  const { exports } = await load(source, {}, { preempt: true }, { timeSlice: 2 });
  const controller = new AbortController();
  const [first, second, third] = [exports.spin(1), exports.spin(2), withSignal(controller.signal, exports.spin)(3)];
  await tick();
  controller.abort();
  await assert.rejects(third, { name: 'AbortError' });
  await exports.stop();
  assert.deepEqual([await first, await second], [1, 2]);
});

// Calls that overlap in a C guest, for each way in which they can get a shadow stack.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { compileC, gates, load, path, randomFrom, tick } from './support/guests.mjs';

const expected = (id, rounds) => 8 * id + 28 + rounds * id;
const GUESTS = {
  'from new pages': [true, []],
  'from new pages, stripped and unoptimised': [true, ['-O0', '-Wl,--strip-all']],
  'from malloc': [true, ['-DOWNS_ALL_MEMORY', '-DHAS_MALLOC', '-Wl,--stack-first']],
  'all on one stack': [false, ['-DOWNS_ALL_MEMORY']],
};

for (const [name, [hasOwnStacks, flags]] of Object.entries(GUESTS)) {
  describe(name, () => {
    const guest = compileC(path('../guests/stack.c'), ...flags);
    const start = async (env) => (await load(guest, { wait_for() {}, fill_later() {}, ...env })).exports;

    test('calls resume in any order, and some fail', async () => {
      const { waiting, wait, open } = gates();
      const exports = await start({ wait_for: wait });
      const [address, pages] = [await exports.stack_address(), exports.memory.buffer.byteLength];
      const random = randomFrom(1);
      const calls = [];
      const failed = new Set();
      while (calls.length < 300 || waiting.size) {
        const id = [...waiting.keys()][random(waiting.size)];
        if (calls.length < 300 && (id === undefined || random(3) === 0)) {
          calls.push(exports.work(calls.length, 4).catch((error) => error));
        } else if (random(20) === 0) {
          failed.add(id);
          open(id, Promise.reject('failed'));
        } else open(id);
        await new Promise(setImmediate);
      }
      assert.deepEqual(await Promise.all(calls), calls.map((_, id) => (failed.has(id) ? 'failed' : expected(id, 4))));
      assert.equal(await exports.stack_address(), address);
      assert.equal(exports.memory.buffer.byteLength > pages, hasOwnStacks);
    });

    test('an older call can end first', { skip: !hasOwnStacks }, async () => {
      const { wait, open } = gates();
      const exports = await start({ wait_for: wait });
      for (const [id, call] of [0, 1, 2].map((each) => exports.work(each, 1)).entries()) {
        open(id);
        assert.equal(await call, expected(id, 1));
      }
    });

    test('a pending import writes to its own caller', async () => {
      const exports = await start({
        async fill_later(address, count, id) {
          for (let wait = id % 3; wait >= 0; wait--) await tick();
          new Int32Array(exports.memory.buffer, address, count).fill(id);
        },
      });
      const ids = [...Array(20).keys()];
      assert.deepEqual(await Promise.all(ids.map((id) => exports.receive(id))), ids.map((id) => 2 * id));
    });

    test('an import awaits an export, or starts one and goes on', async () => {
      const inner = [];
      const ways = [
        async (call) => await call(),
        async (call) => (await tick(), await call()),
        (call) => void call(),
      ];
      const exports = await start({
        wait_for(id) {
          if (id >= 100) return tick().then(() => id);
          const result = ways[id % 3](() => (inner[id] = exports.work(100 + id, 2)));
          return result ? result.then(() => id) : id;
        },
      });
      const ids = [...Array(9).keys()];
      assert.deepEqual(await Promise.all(ids.map((id) => exports.work(id, 2))), ids.map((id) => expected(id, 2)));
      assert.deepEqual(await Promise.all(inner), ids.map((id) => expected(100 + id, 2)));
    });

    test('10,000 calls at once', async () => {
      const exports = await start({ wait_for: async (id) => id });
      const ids = [...Array(10_000).keys()];
      assert.deepEqual(await Promise.all(ids.map((id) => exports.work(id, 3))), ids.map((id) => expected(id, 3)));
    });
  });
}

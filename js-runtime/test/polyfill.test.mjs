import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { transform } from 'wasm-asyncify/transform';
import { assemble, path } from './support/guests.mjs';
import { GUEST, observe } from './support/jspi-scenarios.mjs';

const hasJspi = 'Suspending' in WebAssembly;

/** The scenarios' outcomes in a process that has only the polyfill. */
function polyfilled(bytes) {
  const script = `for (const name of ['Suspending', 'promising', 'SuspendError']) delete WebAssembly[name];
    await import('wasm-asyncify/polyfill');
    const { observe } = await import('./support/jspi-scenarios.mjs');
    console.log(JSON.stringify(await observe(new Uint8Array([${bytes}]))));`;
  return JSON.parse(execFileSync(process.execPath, ['--input-type=module', '-e', script], { cwd: path('..') }));
}

test("the polyfill behaves as the engine's own JSPI does", { skip: !hasJspi }, async () => {
  assert.deepEqual(polyfilled(assemble(GUEST)), await observe(assemble(GUEST)));
});

test('where there is JSPI, nothing changes', { skip: !hasJspi }, async () => {
  const members = () => Object.getOwnPropertyNames(WebAssembly).map((name) => WebAssembly[name]);
  const before = members();
  await import('wasm-asyncify/polyfill');
  assert.deepEqual(members().filter((member, index) => member !== before[index]), []);
});

test('a module is rewritten at load time, unless it was at build time', async () => {
  const built = async (imports) => (await transform(GUEST, { imports, exportMemory: true })).wasm;
  assert.equal(polyfilled(assemble(GUEST))['a promise'], '[1,4,11]');
  assert.equal(polyfilled(await built(['env.*']))['a promise'], '[1,4,11]');
  assert.equal(polyfilled(await built(['env.pair']))['a promise'], 'throws LinkError');
});

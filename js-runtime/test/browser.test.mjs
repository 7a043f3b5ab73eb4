// A Vite project in Chromium: fetch and IndexedDB from C, in a page and a worker, and the polyfill.
import assert from 'node:assert/strict';
import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { build, createServer } from 'vite';
import { transform } from 'wasm-asyncify/transform';
import { visit, withPage } from './support/browser.mjs';
import { compileC, path } from './support/guests.mjs';
import { makeSite } from './support/site.mjs';

const root = makeSite();
const SUM = Buffer.from('blocking').reduce((sum, byte) => sum + byte);
const results = (page) => page.waitForFunction(() => globalThis.results).then((handle) => handle.jsonValue());
const removeJspi = () => ['Suspending', 'promising', 'SuspendError'].forEach((name) => delete WebAssembly[name]);

test('a production build', async () => {
  await build({ root, logLevel: 'error' });
  assert.ok(readdirSync(join(root, 'dist/assets')).some((name) => /^notes.*\.wasm$/.test(name)));
  const native = await withPage(join(root, 'dist'), '/index.html', results);
  assert.deepEqual([native.inPage, native.inWorker, native.isNative], [SUM, SUM, true]);
  assert.deepEqual(await withPage(join(root, 'dist'), '/index.html', results, removeJspi), { ...native, isNative: false });
});

test('the dev server', async (context) => {
  const server = await (await createServer({ root, logLevel: 'error', server: { host: '127.0.0.1', port: 0 } })).listen();
  context.after(() => server.close());
  const { inPage, inWorker, jspi } = await visit(server.resolvedUrls.local[0], results, removeJspi);
  assert.deepEqual([inPage, inWorker, jspi['a promise']], [SUM, SUM, '[1,4,11]']);
});

test('the example page animates', async () => {
  cpSync(path('../../../examples/web/index.html'), join(root, 'example.html'));
  const guest = compileC(path('../../../examples/web/orbit.c'));
  writeFileSync(join(root, 'orbit.wasm'), (await transform(guest, { imports: ['env.next_frame'] })).wasm);
  await withPage(root, '/example.html', async (page) => {
    await page.waitForFunction(() => document.querySelector('output').value > 120);
    if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  });
});

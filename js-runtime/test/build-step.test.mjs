// The package as it is installed: its command, `transform`, and what importing the runtime costs.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { transform } from 'wasm-asyncify/transform';
import plugin from 'wasm-asyncify/plugin';
import { compileC, path, temporaryFolder } from './support/guests.mjs';

const folder = temporaryFolder();
const guest = compileC(path('../guests/stack.c'), '-g');
writeFileSync(join(folder, 'in.wasm'), guest);
writeFileSync(join(folder, 'list.txt'), '\uFEFFenv.wait_for\r\n\r\nenv.nothing\r\n');

function run(command, words) {
  const { status, stdout, stderr } = spawnSync(command[0], [...command.slice(1), ...words.split(' ')], { cwd: folder, input: guest });
  return { status, stdout, stderr: stderr.toString() };
}
const NPX = [process.execPath, path('../../dist/cli.js')];
const NATIVE = [path('../../../target/debug/wasm-asyncify')];

test('the command does what the native one does', () => {
  const lines = ['in.wasm', '-', 'in.wasm --imports @list.txt --preempt --checks', 'in.wasm --only wrok', 'list.txt', 'explain in.wasm --json', '--version'];
  for (const line of lines) assert.deepEqual(run(NPX, line), run(NATIVE, line), line);
  assert.equal(run(NPX, '--no-such-flag').status, 2);
  assert.match(run(NPX, 'missing.wasm').stderr, /^error: cannot read missing.wasm/);
});

test('transform gives the same bytes, and clear errors', async () => {
  assert.equal(run(NPX, 'in.wasm -o out.wasm --imports env.wait_for --own-memory=2 --export-globals').status, 0);
  const options = { imports: ['env.wait_for', 'env.nothing'], memory: { own: { pages: 2 } }, globals: 'exported' };
  const { wasm, summary, warnings } = await transform(guest, options);
  assert.deepEqual(Buffer.from(wasm), readFileSync(join(folder, 'out.wasm')));
  assert.match(summary, /^instrumented 1 of/);
  assert.match(warnings.join(), /"env.nothing" in the imports list matches nothing/);
  await assert.rejects(transform(guest.subarray(0, 100)), /truncated/);
  await assert.rejects(transform(guest, { import: [] }), /unknown field `import`/);
});

test('the runtime is at most 5 KB, without the rewriter', async () => {
  const { outputFiles } = await build({ entryPoints: [path('../../dist/index.js')], bundle: true, minify: true, format: 'esm', write: false });
  assert.ok(gzipSync(outputFiles[0].contents).length <= 5000, `${gzipSync(outputFiles[0].contents).length} bytes`);
  assert.doesNotMatch(outputFiles[0].text, /rewriter\.wasm/);
});

test('the plugin works in a bundler that cannot emit files', async () => {
  writeFileSync(join(folder, 'main.mjs'), `import instantiate from './in.wasm?asyncify';
    console.log(await (await instantiate({ env: { wait_for: async (id) => id, fill_later() {} } })).exports.work(1, 2));`);
  const outfile = join(folder, 'bundle.mjs');
  const alias = { 'wasm-asyncify': path('../../dist/index.js') };
  await build({ entryPoints: [join(folder, 'main.mjs')], bundle: true, format: 'esm', outfile, alias, plugins: [plugin.esbuild()] });
  assert.equal(execFileSync(process.execPath, [outfile], { encoding: 'utf8', env: { NO_COLOR: '1' } }), '38\n');
});

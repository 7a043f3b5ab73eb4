// The time of a rewrite through each interface, on a small, a usual and a large module, each in a new process.
// Then functions of extreme shapes, at two sizes.
import { readFileSync } from 'node:fs';
import { BINARYEN_FLAGS, OURS, pkgPath, rewrite, root, table, workload } from './common.mjs';
import { moduleBench } from './toolchains.mjs';

const script = (text) => [process.execPath, '--input-type=module', '-e', `import fs from 'node:fs';
  const [input, output] = process.argv.slice(1);
  fs.writeFileSync(output, '');
  ${text.replaceAll('DIST', root('js-runtime/dist'))}`, '{in}', '{out}'];
const interfaces = {
  'the command': OURS,
  'the crate': [moduleBench(), 'rewrite', '{in}', '{out}'],
  'the stand-in': [OURS[0], 'wasm-opt', '--asyncify', '{in}', '-o', '{out}'],
  '`explain --html`': [OURS[0], 'explain', '--html', '{in}', '-o', '{out}'],
  '`npx wasm-asyncify`': [process.execPath, root('js-runtime/dist/cli.js'), ...OURS.slice(1)],
  'the plugin': script(`const { load } = (await import('DIST/plugin.js')).default.raw(undefined, { framework: 'rollup' });
    await load.handler.call({ addWatchFile() {}, emitFile() {}, warn() {} }, input + '.asyncify.js');`),
  // The imports are not enough to link, which fails after the rewrite and the compilation.
  'a load through the polyfill': script(`delete WebAssembly.Suspending;
    await import('DIST/polyfill.js');
    const module = await WebAssembly.compile(fs.readFileSync(input));
    const { module: from, name } = WebAssembly.Module.imports(module).find(({ kind }) => kind === 'function');
    await WebAssembly.instantiate(module, { [from]: { [name]: new WebAssembly.Suspending(() => {}) } })
      .catch((error) => { if (!/import/i.test(error.message)) throw error; });`),
};
const names = ['lua', 'sqlite', 'postgres'];
const modules = await Promise.all(names.map(async (name) => readFileSync((await workload(name)).wasmPath)));
const best = (command, bytes) => Math.min(...[0, 1].map(() => rewrite(command, bytes).ms)).toFixed(0);
const rows = Object.entries(interfaces).map(([name, command]) => [name, ...modules.map((bytes) => best(command, bytes))]);
const npmBinaryen = rewrite([pkgPath('binaryen/bin/wasm-opt'), ...BINARYEN_FLAGS], modules[1]).ms.toFixed(0);
table(['ms', ...names.map((name, index) => `${name}, ${(modules[index].length / 1e6).toFixed(1)} MB`)], [...rows, ["npm's `wasm-opt`", '', npmBinaryen, '']]);

const shapes = {
  'nested blocks, with a site at each end': (count) => 'block '.repeat(count) + 'call 0 end '.repeat(count),
  'nested loops round one site': (count) => `${'loop '.repeat(count)} call 0 ${'end '.repeat(count)}`,
  'sites in a row': (count) => 'call 0 '.repeat(count),
};
const text = (body) => `(import "" "" (func)) (func ${body})`;
table(['ms', '10,000', '100,000'], Object.entries(shapes).map(([name, body]) => [name, ...[1e4, 1e5].map((count) => best(OURS, text(body(count))))]));

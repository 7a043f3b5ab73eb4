// Runs the runtime and the polyfill in Firefox, and times Ruff there with each rewrite.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { withServer } from '../js-runtime/test/support/browser.mjs';
import { assemble } from '../js-runtime/test/support/guests.mjs';
import { GUEST, observe } from '../js-runtime/test/support/jspi-scenarios.mjs';
import { percent, pkgPath, rewrite, root, table, TOOLS, workload } from './common.mjs';
import { folder } from './toolchains.mjs';

const { wasmPath, SOURCE } = await workload('ruff');
const tools = { plain: null, ...TOOLS };
const plain = readFileSync(wasmPath);
const files = {
  ...Object.fromEntries(Object.values(tools).map((tool, index) => [`${index}.wasm`, tool ? rewrite(tool, plain).bytes : plain])),
  'source.py': SOURCE,
  'jspi.wasm': assemble(GUEST),
  'user.js': 'user_pref("browser.dom.window.dump.enabled", true);',
  'index.html': `<!doctype html><script>for (const name of ['Suspending', 'promising', 'SuspendError']) delete WebAssembly[name]</script>
    <script type="importmap">{"imports": {"#load": "./dist/rewriter/load.web.js"}}</script><script type="module" src="firefox-page.mjs"></script>`,
};
for (const [name, contents] of Object.entries(files)) writeFileSync(join(folder, name), contents);
cpSync(root('js-runtime/dist'), join(folder, 'dist'), { recursive: true });
cpSync(pkgPath('@wasm-fmt/ruff_fmt'), join(folder, 'ruff'), { recursive: true });
cpSync(root('js-runtime/test/support/jspi-scenarios.mjs'), join(folder, 'jspi-scenarios.mjs'));
cpSync(root('benches/programs/firefox-page.mjs'), join(folder, 'firefox-page.mjs'));

const { error, deep, jspi, times } = await withServer(folder, async (origin) => {
  const firefox = spawn('firefox-esr', ['--headless', '--profile', folder, `${origin}/index.html`], { stdio: ['ignore', 'pipe', 'ignore'] });
  for await (const line of createInterface(firefox.stdout)) {
    if (!line.startsWith('{')) continue;
    firefox.kill();
    await once(firefox, 'exit');
    return JSON.parse(line);
  }
});
if (error) throw new Error(error);
const expected = await observe(assemble(GUEST));
console.log(`5,000 frames resume: ${deep}; scenarios that differ from Node's JSPI: [${Object.keys(expected).filter((name) => jspi[name] !== expected[name])}]`);
table(['run time', ...Object.keys(tools).slice(1)], [['ruff', ...times.slice(1).map((ratio) => percent(ratio - 1))]]);

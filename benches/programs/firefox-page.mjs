// The page that firefox.mjs opens. It prints its results on Firefox's standard output.
import { instantiate } from './dist/index.js';
import { preload } from './dist/polyfill.js';
import { transform } from './dist/transform.js';
import { observe } from './jspi-scenarios.mjs';

const DEEP = `(import "env" "wait" (func $wait (result i32)))
  (func $deep (export "deep") (param i32) (result i32)
    (if (result i32) (local.get 0) (then (i32.add (call $deep (i32.sub (local.get 0) (i32.const 1))) (local.get 0))) (else (call $wait))))`;
const WORKER = `import { format, initSync } from '${location.origin}/ruff/ruff_fmt_web.js';
  onmessage = ({ data: [wasm, source] }) => {
    if (wasm) initSync(wasm);
    const start = performance.now();
    format(source, 'main.py');
    postMessage(performance.now() - start);
  };`;
const bytes = async (path) => (await fetch(path)).arrayBuffer();

async function race() {
  const source = await (await fetch('source.py')).text();
  const workers = [0, 1, 2, 3].map(() => new Worker(URL.createObjectURL(new Blob([WORKER], { type: 'text/javascript' })), { type: 'module' }));
  const rounds = [];
  for (let turn = 0; turn < 21; turn++) {
    const round = [];
    for (const [index, worker] of workers.entries()) {
      worker.postMessage([turn === 0 && (await bytes(`${index}.wasm`)), source]);
      round.push(await new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data), { once: true })));
    }
    if (turn >= 10) rounds.push(round.map((ms) => ms / round[0]));
  }
  return workers.map((_, index) => rounds.map((round) => round[index]).toSorted((a, b) => a - b)[5]);
}

async function results() {
  await preload();
  const { instance } = await instantiate((await transform(DEEP)).wasm, { env: { wait: async () => 0 } });
  return { deep: (await instance.exports.deep(5000)) === 12_502_500, jspi: await observe(await bytes('jspi.wasm')), times: await race() };
}

dump(`${JSON.stringify(await results().catch((error) => ({ error: `${error}\n${error.stack}` })))}\n`);

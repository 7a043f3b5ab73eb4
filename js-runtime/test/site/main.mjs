import 'wasm-asyncify/polyfill';
import { observe } from './jspi-scenarios.mjs';
import { copyThroughDatabase } from './notes.mjs';

async function run() {
  const worker = new Worker(new URL('./worker.mjs', import.meta.url), { type: 'module' });
  const inWorker = await new Promise((resolve) => worker.addEventListener('message', ({ data }) => resolve(data)));
  const jspi = await observe(await (await fetch('/jspi.wasm')).arrayBuffer());
  return { inPage: await copyThroughDatabase(), inWorker, jspi, isNative: String(WebAssembly.promising).includes('[native code]') };
}

globalThis.results = run();

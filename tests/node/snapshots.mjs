// Resumes the snapshot on standard input, in Node or in Chromium. Prints the results of its calls, and a
// snapshot taken after a number of its imports have been answered.
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { withPage } from '../../js-runtime/test/support/browser.mjs';

async function resume({ url, module, snapshot: bytes, answers = 0 }) {
  const { restore, snapshot } = await import(url);
  const wasm = Uint8Array.from(module);
  let taken;
  const wait_for = async (value) => {
    if (answers-- === 0) taken = snapshot(restored.instance, wasm);
    await taken;
    return value;
  };
  const restored = await restore(Uint8Array.from(bytes), wasm, { env: { wait_for, fill_later() {} } });
  restored.resume();
  return { results: await Promise.all(restored.calls.map(({ result }) => result)), snapshot: [...(await taken)] };
}

const job = await json(process.stdin);
const dist = join(import.meta.dirname, '../../js-runtime/dist');
const reply = job.engine === 'node'
  ? await resume({ ...job, url: pathToFileURL(join(dist, 'snapshot.js')).href })
  : await withPage(dist, '/', (page) => page.evaluate(resume, { ...job, url: '/snapshot.js' }));
console.log(JSON.stringify(reply));

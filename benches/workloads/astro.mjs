// The Astro compiler (Go): compile a generated component. work() is async.
import { pathToFileURL } from 'node:url';
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('@astrojs/compiler/dist/astro.wasm');

const SOURCE = `---\nimport Card from './Card.astro';\nconst { items } = Astro.props;\n---${repeat(250, (i) => `
<section class="part${i}" id={\`part-\${${i}}\`}><h2>Part ${i} &amp; more</h2>
  {items.map((item) => item.shown ? <Card title={item.title} {...item.rest} client:load /> : <p>none</p>)}
</section><style>.part${i} > h2:hover { color: red; margin: ${i}px }</style>`)}`;

export async function load(bytes) {
  // Only the entry for browsers takes a module of ours. It replaces `process` with a mock.
  const real = Object.getOwnPropertyDescriptor(globalThis, 'process');
  const { initialize, transform } = await import(pathToFileURL(pkgPath('@astrojs/compiler/dist/browser/index.js')));
  await initialize({ wasmURL: `data:application/wasm;base64,${Buffer.from(bytes).toString('base64')}` });
  Object.defineProperty(globalThis, 'process', real);
  return async () => checksum((await transform(SOURCE)).code);
}

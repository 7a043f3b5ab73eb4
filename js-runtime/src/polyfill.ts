// JSPI where the engine lacks it. Importing this changes nothing where the engine has it.
import { load } from '#load';
import { install } from './polyfill/install.js';

const isMissing = !('Suspending' in WebAssembly);
if (isMissing) install();

/** Fetches the rewriter. In a browser, `new WebAssembly.Instance` cannot wait for that itself. */
export async function preload(): Promise<void> {
  if (isMissing) await load();
}

// A plugin for Vite, Rollup, Rolldown, webpack, Rspack and esbuild: `wasmAsyncify.vite(options)`.
//
//     import instantiate from './app.wasm?asyncify';
//     const instance = await instantiate(imports);
import { readFile } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import { createUnplugin, type UnpluginInstance } from 'unplugin';
import { transform, type TransformOptions } from './transform.js';

const QUERY = '?asyncify';
const MODULE = /\.wa(sm|t)\?asyncify$/;
/** Bundlers pick a loader by the extension, and what we load is JavaScript. */
const SUFFIX = '.asyncify.js';
const RESOLVED = /\.wa(sm|t)\.asyncify\.js$/;

/** Options for all modules, or a function from a module's path to its options. */
export type PluginOptions = TransformOptions | ((path: string) => TransformOptions);

const wasmAsyncify: UnpluginInstance<PluginOptions | undefined, false> = createUnplugin((options, { framework }) => {
  // Only these can give the URL of an emitted file. The others, and a dev server, get the bytes inline.
  let emits = framework === 'rollup' || framework === 'rolldown';
  return {
    name: 'wasm-asyncify',
    enforce: 'pre',
    vite: {
      configResolved: (config) => void (emits = config.command === 'build' && !config.build.ssr && !config.build.lib),
      // Vite's resolver knows about aliases and packages. Its dependency scanner would read the result.
      async resolveId(id, importer, options) {
        if ('scan' in options && options.scan) return;
        const ending = MODULE.test(id) ? QUERY : RESOLVED.test(id) && SUFFIX;
        const found = ending && (await this.resolve(id.slice(0, -ending.length), importer));
        return found ? found.id + SUFFIX : undefined;
      },
    },
    resolveId: {
      filter: { id: MODULE },
      handler: (id, importer) => resolve(dirname(importer ?? '.'), id.slice(0, -QUERY.length)) + SUFFIX,
    },
    load: {
      filter: { id: RESOLVED },
      async handler(id) {
        const path = id.slice(0, -SUFFIX.length);
        this.addWatchFile(path);
        const { wasm, warnings } = await transform(await readFile(path), typeof options === 'function' ? options(path) : options);
        for (const warning of warnings) this.warn(warning);
        const name = basename(path).replace(/\.wat$/, '.wasm');
        const reference: unknown = emits && this.emitFile({ type: 'asset', name, source: wasm });
        const url = emits
          ? `import.meta.ROLLUP_FILE_URL_${reference as string}`
          : `'data:application/wasm;base64,${Buffer.from(wasm).toString('base64')}'`;
        return `import { instantiateStreaming } from 'wasm-asyncify';
export const url = ${url};
export default async (imports, options) => (await instantiateStreaming(fetch(url), imports, options)).instance;`;
      },
    },
  };
});

export default wasmAsyncify;

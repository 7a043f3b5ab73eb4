import wasmAsyncify from 'wasm-asyncify/plugin';

export default {
  plugins: [wasmAsyncify.vite({ imports: ['env.*'] })],
  worker: { plugins: () => [wasmAsyncify.vite()] },
};

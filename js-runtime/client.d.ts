// The types of what the bundler plugin loads. Add "wasm-asyncify/client" to `types` in tsconfig.json.
declare module '*?asyncify' {
  import type { Imports, Instance, Options } from 'wasm-asyncify';

  /** Where the rewritten module is. */
  export const url: string;
  export default function instantiate(imports?: Imports, options?: Options): Promise<Instance>;
}

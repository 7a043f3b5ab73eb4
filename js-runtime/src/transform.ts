import { load } from '#load';
import { type Transformed, type TransformOptions, transformWith } from './rewriter/transform.js';

export type { Transformed, TransformOptions };

/** Rewrites a module, given as binary or as WAT. The bytes are the same as the command line's. */
export async function transform(input: BufferSource | string, options: TransformOptions = {}): Promise<Transformed> {
  return transformWith(await load(), input, options);
}

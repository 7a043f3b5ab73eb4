// Builds C for the benchmarks, in a folder that is removed afterwards.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { OURS, root } from './common.mjs';

export const folder = mkdtempSync(join(tmpdir(), 'wasm-asyncify-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

export const run = (program, args, env) =>
  execFileSync(program, args, { cwd: folder, encoding: 'utf8', env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'inherit'] }).trim();

export const BINARYEN_ROOT = root('.tools/binaryen-for-emcc');
export const standIn = () => run(OURS[0], ['stand-in', 'stand-in', '--binaryen', BINARYEN_ROOT]);
export const emcc = (args, binaryen = BINARYEN_ROOT) =>
  run(root('.tools/emscripten/bin/emcc'), args, { EM_BINARYEN_ROOT: binaryen, EM_CACHE: root('.tools/emscripten-cache') });

// Builds C and Rust for the benchmarks, in a folder that is removed afterwards.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { OURS, root } from './common.mjs';

export const folder = mkdtempSync(join(tmpdir(), 'wasm-asyncify-bench-'));
process.on('exit', () => rmSync(folder, { recursive: true }));

export const run = (program, args, env) =>
  execFileSync(program, args, { cwd: folder, encoding: 'utf8', env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'inherit'] }).trim();

export const BINARYEN_ROOT = root('.tools/binaryen-for-emcc');
export const standIn = () => run(OURS[0], ['stand-in', 'stand-in', '--binaryen', BINARYEN_ROOT]);
export const emcc = (args, binaryen = BINARYEN_ROOT) =>
  run(root('.tools/emscripten/bin/emcc'), args, { EM_BINARYEN_ROOT: binaryen, EM_CACHE: root('.tools/emscripten-cache') });

const cargo = (...args) => execFileSync('cargo', args, { cwd: root(''), encoding: 'utf8', maxBuffer: 1 << 26 });

/** The folder of Lua 5.4 in the lua-src crate. */
export function luaSources() {
  const { packages } = JSON.parse(cargo('metadata', '--format-version=1'));
  const versions = dirname(packages.find(({ name }) => name === 'lua-src').manifest_path);
  return join(versions, readdirSync(versions).find((name) => name.startsWith('lua-5.4')));
}

/** Builds module.rs, and returns its path. */
export function moduleBench() {
  const messages = cargo('bench', '--quiet', '--bench=module', '--features=host', '--no-run', '--message-format=json');
  return messages.trim().split('\n').map((line) => JSON.parse(line)).find(({ target }) => target?.kind[0] === 'bench').executable;
}

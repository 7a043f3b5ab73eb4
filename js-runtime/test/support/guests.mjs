// Makes the modules that the tests run.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { instantiate } from 'wasm-asyncify';
import { transform } from 'wasm-asyncify/transform';
import wabt from 'wabt';

export const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

export function temporaryFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'wasm-asyncify-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

const { parseWat } = await wabt();
/** Assembles a module without rewriting it. */
export const assemble = (text) => parseWat('module.wat', text, { reference_types: true, exceptions: true }).toBinary({}).buffer;

/** Compiles a C file that uses no library. */
export function compileC(source, ...flags) {
  const output = join(temporaryFolder(), 'guest.wasm');
  const link = ['-Wl,--no-entry', '-Wl,--allow-undefined', '-Wl,--export-dynamic', '-fvisibility=default'];
  execFileSync('clang-19', ['--target=wasm32', '-nostdlib', '-O2', ...link, ...flags, source, '-o', output]);
  return readFileSync(output);
}

export async function load(source, env, rewriting, options) {
  const { instance } = await instantiate((await transform(source, rewriting)).wasm, { env }, options);
  return instance;
}

export const tick = () => new Promise((resolve) => setTimeout(resolve));

/** An import whose calls the test ends, in any order. */
export function gates() {
  const waiting = new Map();
  const wait = (id) => new Promise((resolve, reject) => waiting.set(id, { resolve, reject }));
  const open = (id, value = id) => {
    waiting.get(id).resolve(value);
    waiting.delete(id);
  };
  return { waiting, wait, open };
}

/** A seeded source of whole numbers below a limit. */
export function randomFrom(seed) {
  return (limit) => (seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0, (seed >>> 8) % limit);
}

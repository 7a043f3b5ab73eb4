// What the workloads and the drivers share.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const require = createRequire(import.meta.url);

/** Absolute path of a file in the corpus's node_modules (ignores "exports" maps). */
export const pkgPath = (path) => fileURLToPath(new URL(`node_modules/${path}`, import.meta.url));

/** Short digest of byte arrays, strings and JSON-able values. */
export function checksum(...parts) {
  const hash = createHash('sha256');
  for (const p of parts) hash.update(typeof p === 'string' || ArrayBuffer.isView(p) ? p : JSON.stringify(p));
  return hash.digest('hex').slice(0, 16);
}

/** Concatenates line(0) .. line(n - 1). */
export const repeat = (n, line) => Array.from({ length: n }, (_, i) => line(i)).join('');

/** For glue that only accepts a path: `bytes` is a file for as long as use(path) runs. */
export async function withFile(bytes, use, name = 'module.wasm') {
  const dir = mkdtempSync(join(tmpdir(), 'wasm-corpus-'));
  try {
    writeFileSync(join(dir, name), bytes);
    return await use(join(dir, name));
  } finally {
    rmSync(dir, { recursive: true });
  }
}

/** Runs a rewriter on `input`; {in} and {out} in `command` stand for its files. */
export function rewrite([program, ...args], input) {
  const dir = mkdtempSync(join(tmpdir(), 'wasm-corpus-'));
  const files = { '{in}': join(dir, 'in.wasm'), '{out}': join(dir, 'out.wasm') };
  try {
    writeFileSync(files['{in}'], input);
    const start = performance.now();
    const timed = ['-f', '%M', '-o', join(dir, 'peak'), program, ...args.map((arg) => files[arg] ?? arg)];
    execFileSync('time', timed, { stdio: ['ignore', 'ignore', 'inherit'] });
    const ms = performance.now() - start;
    return { ms, megabytes: readFileSync(join(dir, 'peak'), 'utf8') / 1024, bytes: readFileSync(files['{out}']) };
  } finally {
    rmSync(dir, { recursive: true });
  }
}

export const root = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
export const workload = (name) => import(`./workloads/${name}.mjs`);
/** The modules that the rewriter is tuned on. */
export const TUNED = ['lua', 'quickjs', 'sqlite', 'ruff', 'webp'];
export const percent = (overhead) => `${overhead < 0 ? '' : '+'}${(overhead * 100).toFixed(0)}%`;
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const FEATURES = ['bulk-memory', 'sign-ext', 'nontrapping-float-to-int', 'mutable-globals', 'multivalue', 'reference-types', 'simd'];
export const BINARYEN_FLAGS = [...FEATURES.map((feature) => `--enable-${feature}`), '--asyncify', '-O2', '{in}', '-o', '{out}'];
export const BINARYEN = [root('.tools/binaryen/bin/wasm-opt'), ...BINARYEN_FLAGS];
export const OURS = [root('target/release/wasm-asyncify'), '-q', '{in}', '-o', '{out}'];

export const TOOLS = { Binaryen: BINARYEN, default: OURS, '--optimize speed': [...OURS, '--optimize', 'speed'] };

/** Prints rows of cells as a Markdown table. */
export function table(head, rows) {
  const line = (cells) => `| ${cells.join(' | ')} |`;
  console.log(['', line(head), line(head.map((_, column) => (column ? '--:' : '---'))), ...rows.map(line), ''].join('\n'));
}

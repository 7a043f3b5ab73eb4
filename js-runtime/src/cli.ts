#!/usr/bin/env node
// `npx wasm-asyncify`. The arguments are parsed by the crate; this is only its file system.
import { randomUUID } from 'node:crypto';
import * as fs from 'node:fs';
import { load } from './rewriter/load.node.js';
import { run } from './rewriter/run.js';

/** Replaces a file in one step, so that a failure leaves the old one as it was. */
function replace(path: string, bytes: Uint8Array): void {
  const existing = fs.statSync(path, { throwIfNoEntry: false });
  if (existing && !existing.isFile()) return fs.writeFileSync(path, bytes);
  const target = existing ? fs.realpathSync(path) : path;
  const temporary = `${target}.${randomUUID()}.tmp`;
  try {
    fs.writeFileSync(temporary, bytes, { flag: 'wx' });
    if (existing) fs.chmodSync(temporary, existing.mode);
    fs.renameSync(temporary, target);
  } finally {
    fs.rmSync(temporary, { force: true });
  }
}

process.exitCode = run(await load(), 'command', ['wasm-asyncify', ...process.argv.slice(2)], {
  read: (path) => fs.readFileSync(path === '-' ? 0 : path),
  write(path, bytes) {
    if (path !== '-') return replace(path, bytes);
    if (process.stdout.isTTY && bytes[0] === 0) throw new Error('it is binary: give a file with -o, or redirect it');
    process.stdout.write(bytes.slice());
  },
  print: (line) => console.error('%s', line),
});

// Builds dist/: the TypeScript, the rewriter as wasm, and the files shared with the crate.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, rmSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('.', import.meta.url)));
const run = (program, ...args) => execFileSync(program, args, { stdio: ['ignore', process.stderr, 'inherit'] });

run('sh', 'rewriter/build.sh');
rmSync('dist', { recursive: true, force: true });
run('node_modules/.bin/tsc');
chmodSync('dist/cli.js', 0o755);
cpSync('../target/npm/wasm32-unknown-unknown/npm/rewriter.wasm', 'dist/rewriter/rewriter.wasm');
for (const licence of ['LICENSE-MIT', 'LICENSE-APACHE']) cpSync(`../${licence}`, `dist/${licence}`);
cpSync('../include', 'dist/include', { recursive: true });

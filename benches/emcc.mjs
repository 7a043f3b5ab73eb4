// Links Lua with emcc and -sASYNCIFY, with and without the stand-in.
import { readdirSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { execFileSync } from 'node:child_process';
import { median, root, table } from './common.mjs';
import { BINARYEN_ROOT, emcc, folder, standIn } from './toolchains.mjs';

const { packages } = JSON.parse(execFileSync('cargo', ['metadata', '--format-version=1'], { cwd: root(''), maxBuffer: 1 << 26 }));
const versions = dirname(packages.find(({ name }) => name === 'lua-src').manifest_path);
const lua = join(versions, readdirSync(versions).find((name) => name.startsWith('lua-5.4')));
const sources = readdirSync(lua).filter((name) => name.endsWith('.c')).map((name) => join(lua, name));
emcc(['-O2', '-r', '-I', lua, root('examples/lua/main.c'), ...sources, '-o', 'lua.o']);

const rows = Object.entries({ Binaryen: BINARYEN_ROOT, 'the stand-in': standIn() }).map(([name, binaryen]) => {
  const seconds = [0, 1, 2].map(() => {
    const start = performance.now();
    emcc(['-O2', '-sASYNCIFY', 'lua.o', '-o', 'lua.js'], binaryen);
    return (performance.now() - start) / 1000;
  });
  return [name, median(seconds).toFixed(1), statSync(join(folder, 'lua.wasm')).size];
});
table(['Lua 5.4, `-O2 -sASYNCIFY`', 'link, s', 'bytes'], rows);

// Links Lua with emcc and -sASYNCIFY, with and without the stand-in.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { median, root, table } from './common.mjs';
import { BINARYEN_ROOT, emcc, folder, luaSources, standIn } from './toolchains.mjs';

const lua = luaSources();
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

// setjmp, longjmp and coroutines in Node, beside what emcc makes of the same C.
import { median, OURS, root, table } from './common.mjs';
import { emcc, run } from './toolchains.mjs';

const RUN_WASI = `const wasi = new (require('wasi').WASI)({ version: 'preview1', args: ['program'], returnOnExit: false });
  wasi.start(new WebAssembly.Instance(new WebAssembly.Module(fs.readFileSync('ours.wasm')), wasi.getImportObject()))`;

function times(...args) {
  const runs = Array.from({ length: 5 }, () => run(process.execPath, ['--no-warnings', ...args]).split(' ').map(Number));
  return runs[0].map((_, column) => median(runs.map((each) => each[column])));
}

function ours(source) {
  const includes = ['-I', root('include'), '-I', root('include/setjmp')];
  run('clang-19', ['--target=wasm32-wasi', '--sysroot=/usr', '-O2', '-Wl,--allow-undefined', ...includes, source, '-o', 'plain.wasm']);
  run(OURS[0], ['-q', '--lower-setjmp', '--ignore-imports', 'plain.wasm', '-o', 'ours.wasm']);
  return times('-e', RUN_WASI);
}

function theirs(source, ...flags) {
  emcc([source, '-O2', ...flags, '-o', 'theirs.cjs']);
  return times('theirs.cjs');
}

const [jump, generator] = ['jump.c', 'switch.c'].map((name) => root(`benches/programs/${name}`));
table(['ns', 'setjmp', 'setjmp and longjmp'], [
  ['emcc, through JavaScript', ...theirs(jump)],
  ['emcc, with wasm exceptions', ...theirs(jump, '-sSUPPORT_LONGJMP=wasm')],
  ['`--lower-setjmp`', ...ours(jump)],
]);
table(['ns', 'a resume and a yield'], [
  ["Emscripten's fibers, on Binaryen", ...theirs(generator, '-DFIBERS', '-sASYNCIFY')],
  ['`asyncify_coroutine.h`', ...ours(generator)],
]);

// What the rewrite costs in wasmtime: compiling five modules, and running Lua built for WASI.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { median, percent, rewrite, root, table, TOOLS, TUNED, workload } from './common.mjs';
import { folder, luaSources, moduleBench, run } from './toolchains.mjs';

const bench = moduleBench();

/** For each number that the command prints last: what each tool adds, as the median of paired rounds. */
function overheads(command, plain, rounds, input) {
  const paths = [plain, ...Object.values(TOOLS).map((tool) => rewrite(tool, plain).bytes)].map((bytes, index) => {
    writeFileSync(join(folder, `${index}.wasm`), bytes);
    return join(folder, `${index}.wasm`);
  });
  const results = Array.from({ length: rounds }, () => {
    const outputs = paths.map((path) => execFileSync(bench, [command, path], { input, encoding: 'utf8' }).trim().split('\n'));
    const numbers = outputs.map((lines) => lines.pop().split(' ').map(Number));
    if (new Set(outputs.map(String)).size > 1) throw new Error('the outputs differ');
    return numbers;
  });
  const added = (number, tool) => median(results.map((round) => round[tool + 1][number] / round[0][number] - 1));
  return results[0][0].map((_, number) => Object.keys(TOOLS).map((_name, tool) => added(number, tool)));
}

const compiled = [];
for (const name of TUNED) compiled.push(overheads('compile', readFileSync((await workload(name)).wasmPath), 5));
for (const [number, title] of ['compile time', 'machine code'].entries()) {
  const totals = Object.keys(TOOLS).map((_, tool) => compiled.reduce((sum, row) => sum + row[number][tool], 0));
  const rows = compiled.map((row, index) => [TUNED[index], ...row[number].map(percent)]);
  table([title, ...Object.keys(TOOLS)], [...rows, ['**share**', ...totals.map((total) => (total / totals[0]).toFixed(2))]]);
}

// Its setjmp returns 0, and the script makes no longjmp.
run(root('examples/lua/build.sh'), [luaSources(), 'lua.wasm']);
const script = `print((function() ${(await workload('lua')).script('')} end)())`;
const [times] = overheads('run', readFileSync(join(folder, 'lua.wasm')), 11, script);
table(['run time', ...Object.keys(TOOLS)], [['Lua 5.4 for WASI', ...times.map(percent)]]);

// What the rewrite costs, beside `wasm-opt --asyncify -O2`, with every import and indirect call able to suspend.
//   scripts/bench overhead [NAME...] [--alone] [--preempt] [--baseline] [--rounds N]
// A share is our overhead divided by Binaryen's, each summed over the modules. Single timings are too
// noisy to use, so rounds are interleaved and paired. With no arguments it also draws the chart.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { brotliCompressSync, constants } from 'node:zlib';
import { chart } from './chart.mjs';
import { median, OURS, percent, rewrite, root, table, TOOLS, TUNED, workload } from './common.mjs';

const WARMUP = 6;
const flag = { type: 'boolean' };
const options = { alone: flag, preempt: flag, baseline: flag, rounds: { type: 'string', default: '21' } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const names = positionals.length ? positionals : TUNED;
const tools = Object.entries({
  ...TOOLS,
  Binaryen: !flags.alone && TOOLS.Binaryen,
  '--preempt': flags.preempt && [...OURS, '--preempt'],
}).filter(([, command]) => command);

const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
const overheads = ([plain, ...others]) => others.map((value) => value / plain - 1);

/** Child process: loads one variant, then times a round for each message. */
async function serve() {
  const [bytes] = await once(process, 'message');
  const work = await (await workload(names[0])).load(bytes);
  process.on('message', async () => {
    const start = performance.now();
    const sum = await work();
    process.send({ ms: performance.now() - start, sum });
  });
  process.send({});
}

/** The run time of each variant relative to the first. */
async function race(name, variants) {
  const execArgv = flags.baseline ? ['--liftoff-only'] : [];
  const children = variants.map(() => fork(import.meta.filename, [name], { serialization: 'advanced', execArgv }));
  for (const child of children) child.on('exit', (code) => code && process.exit(code));
  const ask = async (child, message) => (child.send(message), (await once(child, 'message'))[0]);
  for (const [index, child] of children.entries()) await ask(child, variants[index]);
  const rounds = [];
  for (let turn = 0; turn < WARMUP + Number(flags.rounds); turn++) {
    const round = [];
    for (const child of children) round.push(await ask(child, 'go'));
    if (round.some(({ sum }) => sum !== round[0].sum)) throw new Error(`${name}: checksums differ`);
    if (turn >= WARMUP) rounds.push(round.map(({ ms }) => ms / round[0].ms));
  }
  for (const child of children) child.kill();
  return variants.map((_, index) => median(rounds.map((round) => round[index])));
}

async function measure(name) {
  const plain = readFileSync((await workload(name)).wasmPath);
  const outputs = tools.map(([, command]) => rewrite(command, plain));
  const variants = [plain, ...outputs.map(({ bytes }) => bytes)];
  const row = {
    size: overheads(variants.map((bytes) => bytes.length)),
    'size after brotli': overheads(variants.map((bytes) => brotliCompressSync(bytes, { params }).length)),
    'rewrite, ms': outputs.map(({ ms }) => ms),
    'peak memory, MB': outputs.map(({ megabytes }) => megabytes),
  };
  if (Number(flags.rounds)) row['run time'] = overheads(await race(name, variants));
  return row;
}

async function compare() {
  const rows = [];
  for (const name of names) rows.push(await measure(name));
  for (const key of Object.keys(rows[0])) {
    const cell = (value) => (key.includes(',') ? value.toFixed(0) : percent(value));
    const totals = tools.map((_, tool) => rows.reduce((sum, row) => sum + row[key][tool], 0));
    const shares = flags.alone ? [] : [['**share**', ...totals.map((total) => (total / totals[0]).toPrecision(3))]];
    table([key, ...tools.map(([tool]) => tool)], [...rows.map((row, index) => [names[index], ...row[key].map(cell)]), ...shares]);
  }
  if (process.argv.length === 2) {
    const panels = ['run time', 'size'].map((key) => [`Added ${key}`, rows.map((row) => row[key])]);
    writeFileSync(root('docs/overhead.svg'), chart(names, tools.map(([tool]) => tool), panels));
  }
}

await (process.send ? serve() : compare());

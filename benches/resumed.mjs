// A resumed activation stays in its copy. This shows what is left of the gain from `--optimize speed`
// when a program suspends now and then. The probes of torture.mjs are part of every time.
import { spawnSync } from 'node:child_process';
import { median, OURS, root, table } from './common.mjs';

const PAIRS = 7;

function time(name, period, ...flags) {
  const env = { ...process.env, PERIOD: period, ROUNDS: 6 };
  return JSON.parse(spawnSync(process.execPath, [root('benches/torture.mjs'), name, '--', ...OURS, ...flags], { env }).stdout).min_ms;
}

function ratio(name, period) {
  const pair = () => time(name, period, '--optimize', 'speed') / time(name, period);
  return median(Array.from({ length: PAIRS }, pair)).toFixed(2);
}

const rows = ['lua', 'quickjs', 'sqlite'].map((name) => [name, ratio(name, 2 ** 31 - 1), ratio(name, 100_003)]);
table(["time, as a part of the default's", 'never suspended', 'every 100,000 calls'], rows);

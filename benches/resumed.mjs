// A resumed activation stays in its copy. This shows what is left of the gain from `--optimize speed`
// when a program suspends now and then. The probes of torture.mjs are part of every time.
import { spawnSync } from 'node:child_process';
import { OURS, root, table } from './common.mjs';

function time(name, period, ...flags) {
  const env = { ...process.env, PERIOD: period, ROUNDS: 15 };
  return JSON.parse(spawnSync(process.execPath, [root('benches/torture.mjs'), name, '--', ...OURS, ...flags], { env }).stdout).min_ms;
}

const ratio = (name, period) => (time(name, period, '--optimize', 'speed') / time(name, period)).toFixed(2);
const rows = ['lua', 'quickjs', 'sqlite'].map((name) => [name, ratio(name, 2 ** 31 - 1), ratio(name, 100_003)]);
table(["time, as a part of the default's", 'never suspended', 'every 100,000 calls'], rows);

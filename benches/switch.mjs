// The time and the bytes that suspending a real stack takes, by torture.mjs. It fails if a checksum changes.
//   scripts/bench switch [NAME...] [--alone] [--rounds N]
// Each round is a new process for each tool in turn, and a time is the median of the rounds.
import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { median, root, table, TOOLS } from './common.mjs';

const options = { alone: { type: 'boolean' }, rounds: { type: 'string', default: '5' } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
const tools = Object.entries(TOOLS).slice(flags.alone ? 1 : 0);

function measure(name) {
  const torture = ([, command]) => JSON.parse(execFileSync(process.execPath, [root('benches/torture.mjs'), name, '--', ...command]));
  const rounds = Array.from({ length: Number(flags.rounds) }, () => tools.map(torture));
  return rounds[0].map(({ mean_bytes }, tool) => `${median(rounds.map((round) => round[tool].ns_per_switch))} ns, ${mean_bytes} B`);
}

const names = positionals.length ? positionals : ['lua', 'quickjs', 'sqlite', 'ruff'];
table(['a suspension', ...tools.map(([tool]) => tool)], names.map((name) => [name, ...measure(name)]));

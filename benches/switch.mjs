// The time and the bytes that suspending a real stack takes, by torture.mjs. It fails if a checksum changes.
//   scripts/bench switch [NAME...] [--alone]
import { execFileSync } from 'node:child_process';
import { root, table, TOOLS } from './common.mjs';

const given = process.argv.slice(2).filter((word) => word !== '--alone');
const tools = Object.entries(TOOLS);
const wanted = tools.slice(process.argv.includes('--alone') ? 1 : 0);
const rows = (given.length ? given : ['lua', 'quickjs', 'sqlite', 'ruff']).map((name) => [
  name,
  ...wanted.map(([, command]) => {
    const result = JSON.parse(execFileSync(process.execPath, [root('benches/torture.mjs'), name, '--', ...command]));
    return `${result.ns_per_switch} ns, ${result.mean_bytes} B`;
  }),
]);
table(['a suspension', ...wanted.map(([tool]) => tool)], rows);

// The exports through which a snapshot reads and writes an instance.
import type { Runtime } from '../runtime/runtime.js';

const PREFIX = 'asyncify_state_';
// The runtime may have replaced these on an exported table.
const { get, set } = WebAssembly.Table.prototype;

export const cannotSave = (what: string) => new Error(`cannot take a snapshot: there is ${what}`);

/** A table's index or size, which is a BigInt if the table has 64-bit indices. */
const asIndex = (table: WebAssembly.Table, index: number) => (typeof (table.length as unknown) === 'bigint' ? BigInt(index) : index) as number;

export function entries(table: WebAssembly.Table): unknown[] {
  return Array.from({ length: Number(table.length) }, (_, slot) => get.call(table, asIndex(table, slot)) as unknown);
}

export function replaceEntries(table: WebAssembly.Table, values: unknown[]): void {
  if (values.length !== Number(table.length)) table.grow(asIndex(table, values.length - Number(table.length)), values.at(-1));
  values.forEach((value, slot) => set.call(table, asIndex(table, slot), value));
}

export function stateOf(runtime: Runtime) {
  const { state } = runtime.description;
  if (!state) throw new Error('the module hides its state: rewrite with --snapshots or --preempt');
  if (state.isBlocked) throw cannotSave(state.blockers.join());
  const { exports } = runtime.window;
  const ofKind = <T>(kind: string) => Object.entries(exports).filter(([name]) => name.startsWith(PREFIX + kind)) as [string, T][];
  return {
    ...state,
    memories: ofKind<WebAssembly.Memory>('memory_').map(([, memory]) => memory),
    tables: ofKind<WebAssembly.Table>('table_'),
    globals: ofKind<WebAssembly.Global>('global_'),
    functions: ofKind<WebAssembly.Table>('functions').flatMap(([, table]) => entries(table)),
    get: exports[`${PREFIX}get`] as (index: number) => bigint,
    set: exports[`${PREFIX}set`] as (index: number, word: bigint) => void,
    blocker: exports[`${PREFIX}blocker`] as () => number,
    describe: (name: string) => name.slice(PREFIX.length).replace('_', ' '),
  };
}

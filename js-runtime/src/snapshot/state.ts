// The exports through which a snapshot reads and writes an instance.
import type { Runtime } from '../runtime/runtime.js';
import { entries } from '../runtime/table.js';

const PREFIX = 'asyncify_state_';

export const cannotSave = (what: string) => new Error(`cannot take a snapshot: there is ${what}`);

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

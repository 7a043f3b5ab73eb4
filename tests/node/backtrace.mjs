// Decodes a saved stack with the JavaScript runtime, and records those of a call of `run`.
import { json } from 'node:stream/consumers';
import { Backtraces } from '../../js-runtime/dist/backtrace.js';
import { instantiate } from '../../js-runtime/dist/index.js';

const job = await json(process.stdin);
const { module, instance } = await instantiate(Uint8Array.from(job.module), { env: { pause: async () => 0 } });
const indices = (frames) => frames.map((frame) => frame.function);
const decoded = indices(new Backtraces(module).decode(Uint8Array.from(job.saved)));

const recorder = new Backtraces(module);
recorder.record(instance);
const call = instance.exports.run();
const suspended = new Backtraces(module).suspended(instance).map(indices);
await call;
console.log(JSON.stringify({ decoded, suspended, recorded: recorder.onlyList() }));

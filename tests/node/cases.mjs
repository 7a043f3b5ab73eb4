// Checks the cases on standard input in Node.
import { json } from 'node:stream/consumers';
import { checkAll } from './host.mjs';

console.log(checkAll(await json(process.stdin)));

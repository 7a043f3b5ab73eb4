// Checks the cases on standard input in Chromium.
import { json } from 'node:stream/consumers';
import { withPage } from '../../js-runtime/test/support/browser.mjs';

const cases = JSON.stringify(await json(process.stdin));
const check = async (text) => (await import('/host.mjs')).checkAll(JSON.parse(text));
console.log(await withPage(import.meta.dirname, '/', (page) => page.evaluate(check, cases)));

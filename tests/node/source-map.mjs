// Looks offsets up in a source map, with Node's own reader.
import { readFileSync } from 'node:fs';
import { SourceMap } from 'node:module';
import { json } from 'node:stream/consumers';

const { path, offsets } = await json(process.stdin);
const map = new SourceMap(JSON.parse(readFileSync(path, 'utf8')));
const entries = offsets.map((offset) => map.findEntry(0, offset));
console.log(JSON.stringify(entries.map((entry) => `${entry.originalSource}:${entry.originalLine}:${entry.originalColumn}`)));

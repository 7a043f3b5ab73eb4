import { copyThroughDatabase } from './notes.mjs';

void copyThroughDatabase().catch(String).then((result) => postMessage(result));

import instantiate from './notes.wasm?asyncify';

const done = (request) => new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));

export async function copyThroughDatabase() {
  const opening = indexedDB.open('notes');
  opening.addEventListener('upgradeneeded', () => opening.result.createObjectStore('notes'));
  const database = await done(opening);
  const notes = () => database.transaction('notes', 'readwrite').objectStore('notes');
  const bytes = (address, length) => new Uint8Array(exports.memory.buffer, address, length);
  const put = (address, capacity, data) => (bytes(address, capacity).set(data), data.length);
  const env = {
    fetch_text: async (address, capacity) => put(address, capacity, new Uint8Array(await (await fetch('/text.txt')).arrayBuffer())),
    store: (address, length) => done(notes().put(bytes(address, length).slice(), 'note')),
    recall: async (address, capacity) => put(address, capacity, await done(notes().get('note'))),
  };
  const { exports } = await instantiate({ env });
  return exports.copy_through_database();
}

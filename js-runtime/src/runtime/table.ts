// Reads and writes all of a table.

// The runtime may have replaced these on an exported table.
const { get, set } = WebAssembly.Table.prototype;

/** A table's index or size, which is a BigInt if the table has 64-bit indices. */
const asIndex = (table: WebAssembly.Table, index: number) => (typeof (table.length as unknown) === 'bigint' ? BigInt(index) : index) as number;

export function entries(table: WebAssembly.Table): unknown[] {
  return Array.from({ length: Number(table.length) }, (_, slot) => get.call(table, asIndex(table, slot)) as unknown);
}

export function replaceEntries(table: WebAssembly.Table, values: unknown[]): void {
  if (values.length !== Number(table.length)) table.grow(asIndex(table, values.length - Number(table.length)), values.at(-1));
  values.forEach((value, slot) => set.call(table, asIndex(table, slot), value));
}

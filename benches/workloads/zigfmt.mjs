// zig fmt (Zig): format generated Zig.
import { pathToFileURL } from 'node:url';
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('@wasm-fmt/zig_fmt/zig_fmt.wasm');

const SOURCE = repeat(4000, (i) => `
const Store${i}=struct{items:[]u32,limit:usize=${i},
pub fn add(self:*@This(),id:u32)!bool{for(self.items,0..)|item,k|{if(item==id and k>self.limit*2)return error.Twice;} // why
return switch(id%3){0=>true,else=>false};}};`);

export async function load(bytes) {
  // The package's entry for Node takes no bytes.
  const { default: init, format } = await import(pathToFileURL(pkgPath('@wasm-fmt/zig_fmt/zig_fmt.js')));
  await init(bytes);
  return () => checksum(format(SOURCE));
}

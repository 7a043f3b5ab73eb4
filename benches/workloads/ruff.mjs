// Ruff's formatter (Rust, wasm-bindgen): format generated Python.
import { format, initSync } from '@wasm-fmt/ruff_fmt/web';
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('@wasm-fmt/ruff_fmt/ruff_fmt_bg.wasm');

export const SOURCE = repeat(2000, (i) => `
class Store${i}( Base,metaclass=Meta ):
  '''Keeps items.'''
  def add(self,item:Item,*rest,replace:bool=False,limit=${i},**options)->dict[str,list[int]]:
    if not replace and item.id in self.items and len(self.items)>limit*2+1: raise KeyError(f'duplicate {item.id!r}')  # why
    return {key:[v**2 for v in values if v%${i + 1}] for key,values in sorted(options.items(),key=lambda p:p[0])}
`);

export async function load(bytes) {
  initSync(bytes);
  return () => checksum(format(SOURCE, 'main.py'));
}

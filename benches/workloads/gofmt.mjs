// gofmt (Go, TinyGo): format generated Go.
import { format, initSync } from '@wasm-fmt/gofmt/web';
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('@wasm-fmt/gofmt/gofmt.wasm');

const SOURCE = `package main${repeat(150, (i) => `
type Store${i} struct{items map[int]string;limit int}
func (s *Store${i}) Add(id int,name string)(bool,error){ if _,ok:=s.items[id];ok&&len(s.items)>s.limit*${i}{return false,nil} // why
for k,v:=range s.items{switch{case k%2==0:name+=v;default:continue}};return true,nil}`)}`;

export async function load(bytes) {
  initSync(bytes);
  return () => checksum(format(SOURCE));
}

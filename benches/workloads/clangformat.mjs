// clang-format (C++, LLVM's own code): format generated C++.
import { format, initSync } from '@wasm-fmt/clang-format/web';
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('@wasm-fmt/clang-format/clang-format.wasm');

const SOURCE = repeat(120, (i) => `
template<typename T> class Store${i}:public Base{public: bool add(const T&item,int limit=${i}){ // why
for(auto&[key,value]:items){if(key==item.id&&items.size()>limit*2+1&&!value.empty())throw std::runtime_error("twice");}
return std::any_of(items.begin(),items.end(),[&](auto&pair){return pair.first%3==0;});} std::map<int,T> items;};`);

export async function load(bytes) {
  initSync(bytes);
  return () => checksum(format(SOURCE, 'main.cc'));
}

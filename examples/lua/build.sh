#!/bin/sh
# Builds Lua 5.4 for WASI, with setjmp and longjmp left as imports:
#     build.sh FOLDER_OF_LUA_SOURCES lua.wasm
#     wasm-asyncify lua.wasm --lower-setjmp --ignore-imports -o lua.wasm
set -eu
here="$(dirname "$0")"

clang-19 --target=wasm32-wasi --sysroot=/usr -O2 -I "$1" -I "$here/../../include/setjmp" \
    -D_WASI_EMULATED_SIGNAL -D_WASI_EMULATED_PROCESS_CLOCKS -DL_tmpnam=32 \
    -Wno-implicit-function-declaration -Wno-deprecated-declarations \
    $(ls "$1"/*.c | grep -v '/luac\?\.c$') "$here/main.c" \
    -lwasi-emulated-signal -lwasi-emulated-process-clocks \
    -Wl,--allow-undefined,--stack-first,-z,stack-size=1048576 -o "$2"

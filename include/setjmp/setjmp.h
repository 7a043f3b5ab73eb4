// <setjmp.h> for a C library that has none. Link with --allow-undefined, so that these stay imports,
// and pass the module through `wasm-asyncify --lower-setjmp`.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef ASYNCIFY_SETJMP_H
#define ASYNCIFY_SETJMP_H

typedef long long jmp_buf[20], sigjmp_buf[20];

#ifdef __cplusplus
extern "C" {
#endif
__attribute__((returns_twice)) int setjmp(jmp_buf);
__attribute__((returns_twice)) int _setjmp(jmp_buf);
__attribute__((returns_twice)) int sigsetjmp(sigjmp_buf, int);
__attribute__((noreturn)) void longjmp(jmp_buf, int);
__attribute__((noreturn)) void _longjmp(jmp_buf, int);
__attribute__((noreturn)) void siglongjmp(sigjmp_buf, int);
#ifdef __cplusplus
}
#endif

#endif

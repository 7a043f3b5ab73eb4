// Coroutines for C and C++ in WebAssembly. They need nothing from the engine or the host: the three
// imports below are provided when the linked module is passed through wasm-asyncify.
//
// SPDX-License-Identifier: MIT OR Apache-2.0
#ifndef ASYNCIFY_COROUTINE_H
#define ASYNCIFY_COROUTINE_H

#include <stddef.h>

typedef struct asyncify_coroutine asyncify_coroutine;

// A coroutine's body. `value` is what the first resume passes, and the last resume returns the result.
typedef void *asyncify_coroutine_body(asyncify_coroutine *self, void *value);

// The fields are private. The rewriter knows the first three.
struct asyncify_coroutine {
  char *position, *end;
  char *other_stack_pointer;
  asyncify_coroutine_body *body;
  void (*entry)(asyncify_coroutine *);
  // Throws in the coroutine, if it was created where there are exceptions.
  void (*cancel)(void);
  void *value;
  unsigned char has_started, is_running, has_finished, is_cancelled;
};

#define ASYNCIFY_IMPORT_(name) __attribute__((import_module("asyncify"), import_name(name)))
#define ASYNCIFY_CANARY_ 0xa5c39e17u

#ifdef __cplusplus
extern "C" {
#endif
ASYNCIFY_IMPORT_("coroutine_switch")
int asyncify_coroutine_switch_(asyncify_coroutine *, void (*entry)(asyncify_coroutine *), int has_started);
ASYNCIFY_IMPORT_("coroutine_yield") void asyncify_coroutine_yield_(asyncify_coroutine *);
ASYNCIFY_IMPORT_("coroutine_release") void asyncify_coroutine_release_(asyncify_coroutine *);
#ifdef __cplusplus
}
#endif

// The engine's stack trace is the error message.
__attribute__((noinline, noreturn, unused)) static void asyncify_trap_coroutine_stack_overflow(void) { __builtin_trap(); }
__attribute__((noinline, noreturn, unused)) static void asyncify_trap_coroutine_in_wrong_state(void) { __builtin_trap(); }

static inline void asyncify_coroutine_finish_(asyncify_coroutine **self) {
  (*self)->has_finished = 1;
  (*self)->is_running = 0;
}

#ifdef __cpp_exceptions
// What a coroutine that is destroyed sees thrown from its yield. `catch (...)` should throw it again.
struct asyncify_coroutine_cancelled {};

static inline void asyncify_coroutine_cancel_(void) { throw asyncify_coroutine_cancelled(); }
#endif

static inline void asyncify_coroutine_entry_(asyncify_coroutine *coroutine) {
  // It has finished also when an exception leaves it, for the one who resumed it.
  __attribute__((cleanup(asyncify_coroutine_finish_))) asyncify_coroutine *self = coroutine;
#ifdef __cpp_exceptions
  try {
    self->value = self->body(self, self->value);
  } catch (asyncify_coroutine_cancelled &) {
    if (!self->is_cancelled) throw;
  }
#else
  self->value = self->body(self, self->value);
#endif
}

// Makes a coroutine with `malloc`, or returns NULL. It does not run until it is resumed.
// `stack_bytes` are for its variables whose address is taken. `buffer_bytes` are for its frames while
// it is suspended: `wasm-asyncify explain` gives their sizes.
static inline asyncify_coroutine *asyncify_coroutine_create(asyncify_coroutine_body *body, size_t stack_bytes,
                                                            size_t buffer_bytes) {
  const size_t most = (size_t)-1 / 4, header_bytes = (sizeof(asyncify_coroutine) + 15) & ~(size_t)15;
  if (stack_bytes > most || buffer_bytes > most) return NULL;
  buffer_bytes = (buffer_bytes + 3) & ~(size_t)3;
  // The stack grows down towards a canary, and then into the buffer, which is empty while it runs.
  const size_t bytes = header_bytes + buffer_bytes + sizeof(unsigned) + stack_bytes + 15;
  asyncify_coroutine *self = (asyncify_coroutine *)__builtin_malloc(bytes);
  if (!self) return NULL;
  self->position = (char *)self + header_bytes;
  self->end = self->position + buffer_bytes;
  *(unsigned *)(void *)self->end = ASYNCIFY_CANARY_;
  self->other_stack_pointer = (char *)(((size_t)self + bytes) & ~(size_t)15);
  self->body = body;
  self->entry = asyncify_coroutine_entry_;
#ifdef __cpp_exceptions
  self->cancel = asyncify_coroutine_cancel_;
#else
  self->cancel = NULL;
#endif
  self->value = NULL;
  self->has_started = self->is_running = self->has_finished = self->is_cancelled = 0;
  return self;
}

// Runs the coroutine, in which `value` is the result of its yield. Returns what it yields or returns next.
static inline void *asyncify_coroutine_resume(asyncify_coroutine *self, void *value) {
  if (self->is_running || self->has_finished) asyncify_trap_coroutine_in_wrong_state();
  const int has_started = self->has_started;
  self->value = value;
  self->has_started = self->is_running = 1;
  asyncify_coroutine_switch_(self, self->entry, has_started);
  self->is_running = 0;
  if (*(unsigned *)(void *)self->end != ASYNCIFY_CANARY_) asyncify_trap_coroutine_stack_overflow();
  return self->value;
}

// Suspends the coroutine, from any depth of calls inside it. Returns what the next resume passes.
static inline void *asyncify_coroutine_yield(asyncify_coroutine *self, void *value) {
  if (!self->is_running) asyncify_trap_coroutine_in_wrong_state();
  self->value = value;
  asyncify_coroutine_yield_(self);
  if (self->is_cancelled) self->cancel();
  return self->value;
}

static inline int asyncify_coroutine_finished(const asyncify_coroutine *self) { return self->has_finished; }

// Frees a coroutine, other than the one that calls this. If it is suspended and was created where there
// are exceptions, its destructors run first.
static inline void asyncify_coroutine_destroy(asyncify_coroutine *self) {
  if (!self) return;
  if (self->cancel && self->has_started && !self->is_running && !self->has_finished) {
    self->is_cancelled = 1;
    asyncify_coroutine_resume(self, NULL);
  }
  if (self->has_started) asyncify_coroutine_release_(self);
  __builtin_free(self);
}

#undef ASYNCIFY_IMPORT_
#endif

// What the random programs of coroutines.rs are made with. Natively, a coroutine is a ucontext.
#include <stdio.h>
#include <stdlib.h>

#ifdef __wasm__
#include <asyncify_coroutine.h>
#else
#include <ucontext.h>

typedef struct asyncify_coroutine asyncify_coroutine;
typedef void *asyncify_coroutine_body(asyncify_coroutine *, void *);
struct asyncify_coroutine {
  ucontext_t inside, outside;
  asyncify_coroutine_body *body;
  void *value;
  int has_finished;
  char stack[1 << 16];
};

static asyncify_coroutine *starting;

static void start(void) {
  asyncify_coroutine *self = starting;
  self->value = self->body(self, self->value);
  self->has_finished = 1;
}

static asyncify_coroutine *asyncify_coroutine_create(asyncify_coroutine_body *body, size_t stack, size_t buffer) {
  asyncify_coroutine *self = (asyncify_coroutine *)calloc(1, sizeof *self);
  getcontext(&self->inside);
  self->inside.uc_stack.ss_sp = self->stack;
  self->inside.uc_stack.ss_size = sizeof self->stack;
  self->inside.uc_link = &self->outside;
  self->body = body;
  makecontext(&self->inside, start, 0);
  return self;
}

static void *asyncify_coroutine_resume(asyncify_coroutine *self, void *value) {
  (starting = self)->value = value;
  swapcontext(&self->outside, &self->inside);
  return self->value;
}

static void *asyncify_coroutine_yield(asyncify_coroutine *self, void *value) {
  self->value = value;
  swapcontext(&self->inside, &self->outside);
  return self->value;
}

#define asyncify_coroutine_finished(self) ((self)->has_finished)
#define asyncify_coroutine_destroy free
#endif

static int fuel;
static asyncify_coroutine_body g0, g1, g2, g3;
static asyncify_coroutine_body *const bodies[] = {g0, g1, g2, g3};

static void *box(unsigned value) { return (void *)(unsigned long)value; }
static unsigned unbox(void *value) { return (unsigned)(unsigned long)value; }
static unsigned yield(asyncify_coroutine *self, unsigned value) { return unbox(asyncify_coroutine_yield(self, box(value))); }
static void see(unsigned value) { printf("%u\n", value); }

// Resumes the generator in a slot, having made one if need be.
static unsigned next(asyncify_coroutine **slot, unsigned body, unsigned value) {
  if (fuel-- <= 0) return value;
  if (!*slot) *slot = asyncify_coroutine_create(bodies[body % 4], 16384, 4096);
  puts("switch");
  value = unbox(asyncify_coroutine_resume(*slot, box(value)));
  if (asyncify_coroutine_finished(*slot)) {
    asyncify_coroutine_destroy(*slot);
    *slot = 0;
  }
  return value;
}

#define GENERATOR(name, ...)                                        \
  static void *name(asyncify_coroutine *self, void *argument) {     \
    unsigned a = unbox(argument), b = a * 5 + 1;                    \
    volatile unsigned on_stack[2] = {a, 3};                         \
    asyncify_coroutine *slots[2] = {0, 0};                          \
    __VA_ARGS__                                                     \
    asyncify_coroutine_destroy(slots[0]);                           \
    asyncify_coroutine_destroy(slots[1]);                           \
    return box(a + b + on_stack[0] + on_stack[1]);                  \
  }

int main(void) {
  asyncify_coroutine *slots[3] = {0, 0, 0};
  for (unsigned round = 0; round < 40; round++) {
    fuel = 6;
    see(next(&slots[round % 3], round, round));
  }
}

// Prints the nanoseconds that a switch into a generator and back takes.
#include <stdio.h>
#include <time.h>

static volatile int total;

#ifdef FIBERS
#include <emscripten/fiber.h>

static emscripten_fiber_t outer, inner;
static _Alignas(16) char stack[16384], buffers[2][4096];

static void generate(void *unused) {
  for (int value = 0;; value++) total += value, emscripten_fiber_swap(&inner, &outer);
}

static void create(void) {
  emscripten_fiber_init_from_current_context(&outer, buffers[0], sizeof buffers[0]);
  emscripten_fiber_init(&inner, generate, 0, stack, sizeof stack, buffers[1], sizeof buffers[1]);
}

static void resume(void) { emscripten_fiber_swap(&outer, &inner); }
#else
#include <asyncify_coroutine.h>

static asyncify_coroutine *inner;

static void *generate(asyncify_coroutine *self, void *unused) {
  for (int value = 0;; value++) total += value, asyncify_coroutine_yield(self, 0);
}

static void create(void) { inner = asyncify_coroutine_create(generate, 16384, 4096); }

static void resume(void) { asyncify_coroutine_resume(inner, 0); }
#endif

int main(void) {
  struct timespec start, end;
  create();
  clock_gettime(CLOCK_MONOTONIC, &start);
  for (int round = 0; round < 1000000; round++) resume();
  clock_gettime(CLOCK_MONOTONIC, &end);
  printf("%.0f\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / 1000000);
}

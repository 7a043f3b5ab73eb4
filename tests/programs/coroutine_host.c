// Nested coroutines that wait for the host, and ways to misuse one.
#include <asyncify_coroutine.h>

int wait_for(int value);

static _Alignas(16) unsigned char heap[1 << 20];
static unsigned long used;

void *malloc(unsigned long bytes) {
  if (bytes > sizeof heap - used) return 0;
  void *block = heap + used;
  used += (bytes + 15) & ~15ul;
  return block;
}

void free(void *block) {}

static void *count(asyncify_coroutine *self, void *first) {
  for (volatile long value = (long)first;; value++) asyncify_coroutine_yield(self, (void *)(long)wait_for(value));
}

static void *doubled(asyncify_coroutine *self, void *first) {
  asyncify_coroutine *inner = asyncify_coroutine_create(count, 1024, 256);
  for (;;) asyncify_coroutine_yield(self, (void *)(2 * (long)asyncify_coroutine_resume(inner, first)));
}

int sum_of_three(int first) {
  volatile int sum = 0;
  asyncify_coroutine *outer = asyncify_coroutine_create(doubled, 1024, 256);
  for (int round = 0; round < 3; round++) sum += (long)asyncify_coroutine_resume(outer, (void *)(long)first);
  asyncify_coroutine_destroy(outer);
  return sum;
}

static void *greedy(asyncify_coroutine *self, void *value) {
  volatile char bytes[200];
  for (int index = 0; index < 200; index++) bytes[index] = 0;
  return asyncify_coroutine_yield(self, value);
}

void misuse(int stack_bytes, int buffer_bytes) {
  asyncify_coroutine *coroutine = asyncify_coroutine_create(greedy, stack_bytes, buffer_bytes);
  for (;;) asyncify_coroutine_resume(coroutine, 0);
}

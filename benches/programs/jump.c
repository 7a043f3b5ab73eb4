// Prints the nanoseconds that a setjmp takes alone, and with a longjmp from five calls down.
#include <setjmp.h>
#include <stdio.h>
#include <time.h>

static jmp_buf buffer;
static volatile int jumps;

__attribute__((noinline)) static int descend(int depth) {
  if (!depth && jumps) longjmp(buffer, 1);
  return depth ? descend(depth - 1) + jumps : 0;
}

__attribute__((noinline)) static int protect(int depth) { return setjmp(buffer) ? -1 : descend(depth); }

int main(int count, char **arguments) {
  for (jumps = 0; jumps < 2; jumps++) {
    struct timespec start, end;
    const int rounds = jumps ? 200000 : 2000000;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int round = 0; round < rounds; round++) protect(4 + (count > 9));
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%.0f ", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / rounds);
  }
  puts("");
}

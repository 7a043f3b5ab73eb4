// What the random programs of setjmp.rs are made with.
#include <setjmp.h>
#include <stdio.h>
#include <string.h>

// Copies of the buffers that can be jumped to, outermost first.
static jmp_buf live[256];
static int count, fuel;

static unsigned f0(unsigned), f1(unsigned), f2(unsigned), f3(unsigned);
static unsigned (*volatile table[])(unsigned) = {f0, f1, f2, f3};

static int has_fuel(void) { return fuel-- > 0; }

static void see(unsigned value) { printf("%u\n", value); }

static void remember(int level, jmp_buf buffer) {
  memcpy(live[level], buffer, sizeof(jmp_buf));
  count = level + 1;
}

static void jump(unsigned choice, int value) {
  if (!count) return;
  puts("jump");
  _longjmp(live[choice % count], value);
}

// 1 if the stack pointer is just below the caller's variables, as it is if every jump has put it back.
__attribute__((noinline)) static unsigned stack_depth(volatile unsigned *callers) {
#ifdef __wasm__
  volatile char here = 0;
  return (unsigned long)((volatile char *)callers - &here) < 16384;
#else
  return callers != 0;
#endif
}

#define FUNCTION(name, ...)                                                \
  __attribute__((noinline)) static unsigned name(const unsigned fixed) {   \
    volatile unsigned v[3] = {fixed, fixed * 7 + 1, 5};                    \
    const unsigned long long wide = fixed * 0x123456789ull >> 9;           \
    const double real = fixed % 1000 / 4.0;                                \
    __VA_ARGS__                                                            \
    return v[0] + v[1] + v[2];                                             \
  }

int main(void) {
  for (int round = 0; round < 8; round++) {
    fuel = 12;
    see(table[round % 4](round));
  }
}

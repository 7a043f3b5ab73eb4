// A main module and a side module that call each other, with a sleep at the bottom.
#include <emscripten.h>
#include <stdio.h>

int in_side(int (*callback)(int), int value);

#ifdef SIDE
int in_side(int (*callback)(int), int value) {
  emscripten_sleep(1);
  return callback(value + 1) * value;
}
#else
static int in_main(int value) {
  emscripten_sleep(1);
  return value + 1;
}

int main(int count, char **arguments) { printf("%d\n", in_side(in_main, 4 + count) + 7 * count); }
#endif

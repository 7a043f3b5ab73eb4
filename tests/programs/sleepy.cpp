// Sleeps where Binaryen's Asyncify cannot, and destroys a coroutine that is suspended.
#include <asyncify_coroutine.h>
#include <emscripten.h>
#include <stdexcept>
#include <stdio.h>

struct Sleeper {
  const char *name;
  ~Sleeper() {
    emscripten_sleep(1);
    printf("destroyed %s\n", name);
  }
};

__attribute__((noinline)) void fail() {
  Sleeper sleeper{"while unwinding"};
  throw std::runtime_error("the error");
}

void *body(asyncify_coroutine *self, void *throws) {
  Sleeper sleeper{"in a coroutine"};
  asyncify_coroutine_yield(self, nullptr);
  if (throws) fail();
  puts("not reached");
  return nullptr;
}

int main() {
  try {
    try {
      fail();
    } catch (...) {
      emscripten_sleep(1);
      throw;
    }
  } catch (std::exception &error) {
    emscripten_sleep(1);
    printf("caught %s\n", error.what());
  }

  for (long throws = 0; throws < 2; throws++) {
    asyncify_coroutine *coroutine = asyncify_coroutine_create(body, 16384, 4096);
    try {
      for (long turn = 0; turn <= throws; turn++) asyncify_coroutine_resume(coroutine, (void *)throws);
    } catch (std::exception &error) {
      printf("%s came out, finished: %d\n", error.what(), asyncify_coroutine_finished(coroutine));
    }
    asyncify_coroutine_destroy(coroutine);
  }
}

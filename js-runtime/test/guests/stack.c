// Keeps its data on the shadow stack across its waits, and uses more of the stack between them.
int wait_for(int id);
void fill_later(int *values, int count, int id);

__attribute__((noinline)) static int scribble(int depth) {
  volatile int junk[24];
  for (int i = 0; i < 24; i++) junk[i] = -1;
  return depth ? scribble(depth - 1) + junk[depth] + 1 : 0;
}

/** Returns 8 * id + 28 + rounds * id if nothing has touched its frame. */
int work(int id, int rounds) {
  volatile int values[8];
  int sum = 0;
  for (int i = 0; i < 8; i++) values[i] = id + i;
  while (rounds--) sum += wait_for(id) + scribble(rounds % 7 + 3);
  for (int i = 0; i < 8; i++) sum += values[i];
  return sum;
}

/** The import writes to the stack while the call is suspended. */
int receive(int id) {
  int values[4];
  fill_later(values, 4, id);
  return scribble(5) + values[0] + values[3];
}

int stack_address(void) {
  volatile int here;
  volatile long address = (long)&here;
  return (int)address;
}

#ifdef OWNS_ALL_MEMORY
// Like an allocator that takes whatever pages there are.
int pages(void) { return __builtin_wasm_memory_size(0); }
#endif

#ifdef HAS_MALLOC
void *malloc(unsigned long bytes) { return (void *)(__builtin_wasm_memory_grow(0, (bytes + 65535) >> 16) << 16); }
#endif

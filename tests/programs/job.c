// A WASI program for checkpoints. Its first argument says what it does.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned table[1 << 18];

__attribute__((noinline)) static unsigned crunch(unsigned value, long rounds) {
  while (rounds--) value = (table[value >> 14] += value) * 2654435761u + 1;
  return value;
}

int main(int count, char **arguments) {
  const char *mode = arguments[1];
  char line[32];
  setvbuf(stdin, NULL, _IONBF, 0);
  if (!strcmp(mode, "crunch")) printf("%u\n", crunch(1, atol(arguments[2])));
  if (!strcmp(mode, "echo")) {
    for (puts("ready"), fflush(stdout); fgets(line, sizeof line, stdin); fflush(stdout)) printf("%u\n", crunch(atoi(line), 10000));
  }
  if (!strcmp(mode, "sleep")) puts("ready"), fflush(stdout), sleep(atoi(arguments[2])), puts("woke");
  if (!strcmp(mode, "unlink")) fopen("data/scratch", "w"), unlink("data/scratch"), crunch(1, 1000000);
  if (!strcmp(mode, "files")) {
    FILE *gap = fopen("data/in", "r"), *input = fopen("data/in", "r"), *output = fopen("data/out", "w");
    if (!gap) return 3;
    fclose(gap);
    freopen("data/log", "a", stdout);
    setvbuf(input, NULL, _IONBF, 0);
    for (; fgets(line, sizeof line, input); fflush(output)) fprintf(output, "%u\n", crunch(atoi(line), 10000));
    printf("%s %s\n", arguments[2], getenv("COLOUR"));
    return 42;
  }
}

// Runs the Lua program on standard input.
#include <lauxlib.h>
#include <lualib.h>

int main(void) {
  lua_State *state = luaL_newstate();
  luaL_openlibs(state);
  const int has_failed = luaL_dofile(state, NULL);
  if (has_failed) fprintf(stderr, "%s\n", lua_tostring(state, -1));
  lua_close(state);
  return has_failed;
}

#ifdef __wasi__
// WASI has no processes and no temporary files.
int system(const char *command) { return command ? -1 : 0; }
FILE *tmpfile(void) { return NULL; }
char *tmpnam(char *name) { return NULL; }
#endif

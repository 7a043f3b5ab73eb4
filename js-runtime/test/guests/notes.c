// Fetches a text, stores it and reads it back, all as if they were blocking calls.
int fetch_text(char *buffer, int capacity);
void store(const char *text, int length);
int recall(char *buffer, int capacity);

int copy_through_database(void) {
  char fetched[64], recalled[64];
  store(fetched, fetch_text(fetched, sizeof fetched));
  int sum = 0;
  for (int i = recall(recalled, sizeof recalled); i--;) sum += recalled[i];
  return sum;
}

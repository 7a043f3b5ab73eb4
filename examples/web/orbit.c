// An animation written as one endless loop. To C, `next_frame` blocks.
void dot(float x, float y, int hue);
void next_frame(void);

void run(void) {
  float x = 0.1f, y = 0, z = 0;
  for (int step = 0;; step++) {
    // The Lorenz attractor.
    const float dx = 10 * (y - x), dy = x * (28 - z) - y, dz = x * y - 8 * z / 3;
    x += dx / 400, y += dy / 400, z += dz / 400;
    dot(300 + 12 * x, 390 - 7.5f * z, step / 40 % 360);
    if (step % 100 == 0) next_frame();
  }
}

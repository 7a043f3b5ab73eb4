// Ghostty's terminal (Zig): interpret coloured text, cursor movements and scrolling, and read the screen.
import { checksum, pkgPath, repeat } from '../common.mjs';

export const wasmPath = pkgPath('ghostty-web/ghostty-vt.wasm');

const [COLUMNS, ROWS, CELL_BYTES] = [120, 40, 16];
const TEXT = Buffer.from(repeat(20_000, (i) =>
  `\x1b[38;5;${i % 256}mline ${i}\x1b[1m is bold\x1b[0m, naïve and 全角\x1b[${i % 9}D\x1b[K\tthen a tab\r\n`));

export async function load(bytes) {
  const { exports } = await WebAssembly.instantiate(new WebAssembly.Module(bytes), { env: { log() {} } });
  const [text, screen] = [TEXT.length, COLUMNS * ROWS * CELL_BYTES].map(exports.ghostty_wasm_alloc_u8_array);
  new Uint8Array(exports.memory.buffer).set(TEXT, text);
  return function work() {
    const terminal = exports.ghostty_terminal_new(COLUMNS, ROWS);
    exports.ghostty_terminal_write(terminal, text, TEXT.length);
    exports.ghostty_render_state_update(terminal);
    exports.ghostty_render_state_get_viewport(terminal, screen, COLUMNS * ROWS);
    exports.ghostty_terminal_free(terminal);
    return checksum(new Uint8Array(exports.memory.buffer, screen, COLUMNS * ROWS * CELL_BYTES));
  };
}

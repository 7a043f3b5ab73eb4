// Serves a folder on localhost, and opens a page of it in headless Chromium.
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { delimiter, extname, join } from 'node:path';
import { chromium } from 'playwright-core';

const TYPES = { '.html': 'text/html', '.js': 'text/javascript', '.mjs': 'text/javascript', '.wasm': 'application/wasm' };

export function findProgram(...names) {
  const candidates = names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name)));
  const found = candidates.find(existsSync);
  if (!found) throw new Error(`${names[0]} is not on PATH`);
  return found;
}

/** Calls `use` with the server's origin. */
export async function withServer(folder, use) {
  const server = createServer(async (request, response) => {
    const { pathname } = new URL(request.url, 'http://localhost');
    const body = pathname === '/' ? '<!doctype html>' : await readFile(join(folder, pathname)).catch(() => null);
    response.writeHead(body ? 200 : 404, { 'content-type': TYPES[extname(pathname) || '.html'] ?? 'text/plain' });
    response.end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  try {
    return await use(`http://127.0.0.1:${server.address().port}`);
  } finally {
    server.close().closeAllConnections();
  }
}

/** Calls `use` with a page that has loaded `url`, having run `prepare` first. */
export async function visit(url, use, prepare) {
  const executablePath = process.env.CHROMIUM ?? findProgram('chromium', 'chromium-browser', 'google-chrome');
  const browser = await chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
  try {
    const page = await browser.newPage();
    page.on('pageerror', (error) => console.error(error));
    if (prepare) await page.addInitScript(prepare);
    await page.goto(url);
    return await use(page);
  } finally {
    await browser.close();
  }
}

export const withPage = (folder, path, use, prepare) => withServer(folder, (origin) => visit(origin + path, use, prepare));

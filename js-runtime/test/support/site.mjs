// A project that has the package installed from its tarball, as a user's would.
import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { assemble, compileC, path, temporaryFolder } from './guests.mjs';
import { GUEST } from './jspi-scenarios.mjs';

export function makeSite() {
  const root = temporaryFolder();
  const installed = join(root, 'node_modules/wasm-asyncify');
  mkdirSync(installed, { recursive: true });
  execFileSync('npm', ['pack', '--ignore-scripts', '--silent', '--pack-destination', root], { cwd: path('../..') });
  execFileSync('tar', ['xzf', join(root, readdirSync(root).find((name) => name.endsWith('.tgz'))), '--strip-components=1', '-C', installed]);
  symlinkSync(path('../../node_modules/unplugin'), join(root, 'node_modules/unplugin'));

  cpSync(path('../site'), root, { recursive: true });
  cpSync(path('jspi-scenarios.mjs'), join(root, 'jspi-scenarios.mjs'));
  writeFileSync(join(root, 'notes.wasm'), compileC(path('../guests/notes.c')));
  writeFileSync(join(root, 'public/jspi.wasm'), assemble(GUEST));
  return root;
}

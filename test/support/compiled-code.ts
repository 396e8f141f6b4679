// A user's home has Bulkhead's compiled code from the second command on. So has each fixture after a run's first.
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const kept = new Map<string, Buffer>();

export function takeCompiledCode(home: string): void {
  const cache = join(home, 'cache');
  for (const name of existsSync(cache) ? readdirSync(cache) : [])
    if (name.endsWith('.bin') && !kept.has(name)) kept.set(name, readFileSync(join(cache, name)));
}

export function giveCompiledCode(home: string): void {
  for (const [name, code] of kept) {
    mkdirSync(join(home, 'cache'), { recursive: true, mode: 0o700 });
    writeFileSync(join(home, 'cache', name), code, { mode: 0o600 });
  }
}

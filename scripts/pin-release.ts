import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { runScript } from './lib/project';
import { PINNED } from './release/pinned';
import { recordState } from './release/record';
import { surfaceOf } from './release/surface';

/** Usage: pin-release.ts CHECKOUT, where CHECKOUT is the release's source with its `dist/` built. */
runScript(async () => {
  const checkout = resolve(process.argv[2] ?? '.');
  if (!existsSync(join(checkout, 'dist/cli.js'))) throw new Error(`${checkout} has no dist/cli.js. Build it first.`);
  const { version } = JSON.parse(readFileSync(join(checkout, 'package.json'), 'utf8')) as { version: string };
  const folder = join(PINNED, version);
  if (existsSync(folder)) throw new Error(`${version} is pinned already, in ${folder}. Raise the version first.`);

  const [surface, state] = await Promise.all([surfaceOf(checkout), recordState(join(checkout, 'dist'))]);
  mkdirSync(folder, { recursive: true });
  writeFileSync(join(folder, 'surface.txt'), `${surface.join('\n')}\n`);
  const entries = state.map((entry) => JSON.stringify(entry));
  writeFileSync(join(folder, 'state.json'), `[\n${entries.join(',\n')}\n]\n`);
  console.log(`Pinned ${version} in ${folder}.`);
});

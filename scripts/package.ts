import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createVSIX } from '@vscode/vsce';
import { OUT, ROOT, runScript } from './lib/project';
import { readmeForStore } from './lib/readme';

const SHIPPED = ['dist', 'media', 'docs', 'README.md', 'LICENSE', '.vscodeignore'];

/** Packs what `build` made. vsce refuses a manifest whose `files`, which npm needs, stands beside a .vscodeignore. */
runScript(async () => {
  const stage = mkdtempSync(join(tmpdir(), 'bulkhead-vsix-'));
  try {
    for (const name of SHIPPED) cpSync(join(ROOT, name), join(stage, name), { recursive: true });
    const { files, devDependencies, ...manifest } = JSON.parse(
      readFileSync(join(ROOT, 'package.json'), 'utf8'),
    ) as Record<string, unknown>;
    writeFileSync(join(stage, 'package.json'), JSON.stringify(manifest, undefined, 2));
    const hasRepository = 'repository' in manifest;
    writeFileSync(
      join(stage, 'README.md'),
      readmeForStore(readFileSync(join(ROOT, 'README.md'), 'utf8'), hasRepository),
    );
    mkdirSync(OUT, { recursive: true });
    const packagePath = join(OUT, 'bulkhead.vsix');
    await createVSIX({
      cwd: stage,
      packagePath,
      dependencies: false,
      allowMissingRepository: true,
      rewriteRelativeLinks: hasRepository,
    });
  } finally {
    rmSync(stage, { recursive: true });
  }
});

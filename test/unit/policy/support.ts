import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { mergeLayers } from '../../../src/policy/layers/merge';
import { parsePolicy } from '../../../src/policy/layers/parse';

export const layerOf = (document: object) => parsePolicy(JSON.stringify(document), 'policy.jsonc', 'user').layer;
export const policyOf = (document: object) =>
  mergeLayers([{ name: 'user', layer: layerOf(document) }], '/home/u').policy;

/** A project, a user's home and Bulkhead's home, side by side and gone after the test. */
export function scratch() {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'bulkhead-policy-')));
  onTestFinished(() => rmSync(base, { recursive: true }));
  const paths = workspacePaths(join(base, 'project'), join(base, 'state'));
  mkdirSync(paths.root);
  const write = (path: string, content: string | Buffer | object, mode = 0o644): string => {
    const file = join(base, path);
    mkdirSync(dirname(file), { recursive: true });
    const isRaw = typeof content === 'string' || Buffer.isBuffer(content);
    writeFileSync(file, isRaw ? content : JSON.stringify(content), { mode });
    return file;
  };
  return { base, paths, write, home: join(base, 'home') };
}

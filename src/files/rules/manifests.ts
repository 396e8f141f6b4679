import { isDeepStrictEqual } from 'node:util';
import { parse } from 'smol-toml';
import { readRegular, type HostTree } from '../host/tree';
import { nameOf } from '../names';
import type { Objection } from './objection';
import { foldPath } from './patterns';

/** Manifests change every day, so only the tables in which prek finds git hooks are held. */
const HOOK_TABLES = new Map([
  ['pyproject.toml', ['tool.prek']],
  ['cargo.toml', ['package.metadata.prek', 'workspace.metadata.prek']],
]);

/** A quoted key can spell the name with escapes, and an LFS pointer stands for any content. */
const MAY_NAME_PREK = /prek|\\[uUx]|^oid sha256:/m;

export const MAX_MANIFEST_BYTES = 2 * 1024 ** 2;

export function isManifest(path: string): boolean {
  return HOOK_TABLES.has(foldPath(nameOf(path)));
}

/** Why a manifest may not replace the host's. No `content` stands for a link, or a file that cannot be read. */
export function objectionToManifest(path: string, content: Buffer | undefined, tree: HostTree): Objection | undefined {
  const hooks = hooksIn(path, content);
  if (!hooks)
    return { code: 'held-config', reason: 'it can name git hooks for prek, and could not be checked for them' };
  if (hooks.every((table) => table === undefined)) return undefined;
  const present = tree.entry(path) && readRegular(tree.absolute(path), MAX_MANIFEST_BYTES);
  return isDeepStrictEqual(hooks, hooksIn(path, present))
    ? undefined
    : { code: 'held-config', reason: 'its prek table runs as a git hook' };
}

/** Undefined when there is no telling. */
function hooksIn(path: string, content: Buffer | undefined): unknown[] | undefined {
  if (!content || content.length > MAX_MANIFEST_BYTES) return undefined;
  const text = content.toString();
  if (!MAY_NAME_PREK.test(text)) return [];
  try {
    const manifest: unknown = parse(text);
    return HOOK_TABLES.get(foldPath(nameOf(path)))?.map((table) =>
      table.split('.').reduce((value, key) => (value as Record<string, unknown> | undefined)?.[key], manifest),
    );
  } catch {
    return undefined;
  }
}

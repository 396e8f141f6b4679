import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Ecosystem } from './ecosystem';
import { readOnly, registryAt } from './registry';
import { readUserFile } from './user-config';

const PARTS = '/etc/apt/sources.list.d';

/** The archives in a sources file, in the one-line form or in paragraphs. */
export function archivesIn(text: string): string[] {
  return text
    .replace(/#.*/g, '')
    .split(/\n\s*\n/)
    .filter((paragraph) => !/^Enabled:\s*no/im.test(paragraph))
    .flatMap((paragraph) => [...paragraph.matchAll(/^\s*deb(?:-src)?\s+(?:\[[^\]]*\]\s*)?(\S+)|^URIs:(.*)/gim)])
    .flatMap(([, one, many]) => one ?? many?.trim().split(/\s+/) ?? []);
}

export const apt: Ecosystem = {
  registries(context) {
    const parts = existsSync(PARTS) ? readdirSync(PARTS).filter((name) => /\.(?:list|sources)$/.test(name)) : [];
    return ['/etc/apt/sources.list', ...parts.map((name) => join(PARTS, name))]
      .flatMap((file) => archivesIn(readUserFile(context, file) ?? ''))
      .flatMap((url) => registryAt(url));
  },
  rules: readOnly,
};

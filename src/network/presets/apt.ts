import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import type { Ecosystem } from './ecosystem';
import { readOnly, registryAt } from './registry';
import { readUserFile } from './user-config';

const PARTS = '/etc/apt/sources.list.d';
const MAX_OF_IMAGE = 100;

const folderAt = (url: URL): string => url.href.replace(/\/+$/, '');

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
  async registries(context) {
    const parts = existsSync(PARTS) ? readdirSync(PARTS).filter((name) => /\.(?:list|sources)$/.test(name)) : [];
    const own = ['/etc/apt/sources.list', ...parts.map((name) => join(PARTS, name))]
      .flatMap((file) => archivesIn(readUserFile(context, file) ?? ''))
      .flatMap((url) => registryAt(url));
    const ofImage = ((await context.imageSources?.()) ?? [])
      .flatMap(archivesIn)
      .slice(0, MAX_OF_IMAGE)
      .flatMap((url) => registryAt(url))
      .filter(({ url }) => !own.some((each) => folderAt(each.url) === folderAt(url)));
    return [...own, ...ofImage.map(({ url }) => ({ url, ofImage: true }))];
  },
  rules: readOnly,
};

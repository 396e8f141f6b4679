import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import type { RequestListener } from 'node:http';
import { basename, join } from 'node:path';
import { execa } from 'execa';
import { TOOL_CACHE } from '../../scripts/lib/project';

const NAME = 'bulkhead-test-debian:1';
/** `scripts/setup.sh` fills it. */
const PACKAGES = join(TOOL_CACHE, 'debian-packages');

export const HAS_DEBIAN = existsSync(join(TOOL_CACHE, 'debian.tar')) && existsSync(PACKAGES);
export const ARCHIVE_HOST = 'archive.test';

const isImported = async (name: string): Promise<boolean> =>
  !(await execa('docker', ['image', 'inspect', name], { reject: false })).failed;

/** A small Debian with apt and no sudo. Nothing if it was not built. */
export async function importDebian(): Promise<string | undefined> {
  if (await isImported(NAME)) return NAME;
  if (!HAS_DEBIAN) return undefined;
  await execa('docker', ['import', join(TOOL_CACHE, 'debian.tar'), NAME]);
  return NAME;
}

/** The same, with `ARCHIVE_HOST` as its only source. */
export async function importDebianOfArchive(): Promise<string> {
  const name = 'bulkhead-test-debian:archive';
  if (await isImported(name)) return name;
  const line = `
    folder=$(mktemp -d) && container=$(docker create --network none "$1" true)
    echo 'deb [trusted=yes] https://${ARCHIVE_HOST}/debian /' > "$folder/sources.list"
    docker cp "$folder/sources.list" "$container:/etc/apt/" && docker commit "$container" "$2"
    docker rm "$container" && rm -r "$folder"`;
  await execa('sh', ['-ec', line, 'sh', String(await importDebian()), name]);
  return name;
}

/** Serves Debian's own `sl`, and what it needs, as a flat archive. */
export async function debianArchive(): Promise<RequestListener> {
  const files = new Map<string, Buffer | string>();
  let index = '';
  for (const [number, name] of readdirSync(PACKAGES).entries()) {
    const content = readFileSync(join(PACKAGES, name));
    const { stdout: fields } = await execa('dpkg-deb', ['--field', join(PACKAGES, name)]);
    const digest = createHash('sha256').update(content).digest('hex');
    index += `${fields}\nFilename: ${number}.deb\nSize: ${content.length}\nSHA256: ${digest}\n\n`;
    files.set(`${number}.deb`, content);
  }
  files.set('Packages', index);
  return ({ url = '' }, response) => {
    const content = files.get(basename(url));
    response.writeHead(content ? 200 : 404).end(content);
  };
}

import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import type Docker from 'dockerode';
import { parse as parseJsonc } from 'jsonc-parser';
import { extract, pack, type Header } from 'tar-stream';
import { shortHash } from '../../base/paths';
import { BROWSER_FILES, FIREFOX_POLICY } from '../../guest-link/browser-files';
import { GUEST_PATH, RUN_FOLDER } from '../../guest-link/protocol/constants';
import { guestProgram } from '../guest-program';
import { accountFiles, NAME_SERVICE_FILES, type Identity } from '../identity';
import { systemKey } from '../system';
import type { LaunchRequest, TierContext } from '../tier';
import { ignoreMissing, type Engine } from './engine';
import { ensureImage, followToEnd } from './pull';

export const SANDBOX_REPOSITORY = 'bulkhead-sandbox';
const MAX_DEVCONTAINER_BYTES = 1024 * 1024;
const MAX_SOURCES_BYTES = 64 * 1024;
const APT_SOURCES = /^apt\/sources\.list(\.d\/[^/]+\.(list|sources))?$/;

/** Held in memory, and empty at each start. */
export const SCRATCH_FOLDERS = ['/tmp', '/var/tmp', RUN_FOLDER];

/** An empty folder of the user's. A new volume takes its owner from the folder that it is first mounted on. */
export const VOLUME_TEMPLATE = '/.bulkhead/volume';

const PROJECT_IMAGES: Array<[marker: string, image: string]> = [
  ['package.json', 'node:22'],
  ['pyproject.toml', 'python:3'],
  ['requirements.txt', 'python:3'],
  ['go.mod', 'golang:1'],
  ['Cargo.toml', 'rust:1'],
  ['pom.xml', 'maven:3'],
  ['Gemfile', 'ruby:3'],
];

/** The policy's image; else the host's tools where the engine sees them and nothing changes them; else one that fits. */
export function chooseImage({ policy, paths }: TierContext, local: boolean): string {
  if (policy.image && policy.image !== 'host') return policy.image;
  if (local && !systemKey(policy)) return 'host';
  const kind = PROJECT_IMAGES.find(([marker]) => existsSync(join(paths.root, marker)));
  return devcontainerImage(paths.root) ?? kind?.[1] ?? 'buildpack-deps:stable';
}

export function devcontainerImage(root: string): string | undefined {
  for (const name of ['.devcontainer/devcontainer.json', '.devcontainer.json']) {
    const path = join(root, name);
    const stats = statSync(path, { throwIfNoEntry: false });
    if (!stats?.isFile() || stats.size > MAX_DEVCONTAINER_BYTES) continue;
    const image = (parseJsonc(readFileSync(path, 'utf8')) as { image?: unknown } | undefined)?.image;
    if (typeof image === 'string' && /^\w[\w./:@-]*$/.test(image)) return image;
  }
  return undefined;
}

export interface SandboxImage {
  tag: string;
  env: Record<string, string>;
  /** Folders that the image declares as volumes, which Docker would make writable. */
  volumes: string[];
}

type Entry = Partial<Header> & { name: string; content?: Buffer | string };

interface Recipe {
  name: string;
  identity: Identity;
  links: Record<string, string>;
  /** What root has made of the named image, and the workspace whose that is. */
  changed?: { image: string; owner: string };
}

/**
 * The chosen image with the guest and the user's account added, made once and kept. A remote engine cannot mount our
 * files, and a read-only root takes no uploads, so they have to be in the image.
 */
export async function prepareImage(
  engine: Engine,
  request: LaunchRequest,
  { name, identity, links, changed }: Recipe,
): Promise<SandboxImage> {
  const { docker, info } = engine;
  const base = name === 'host' ? undefined : await ensureImage(engine, name, request);
  const guest = readFileSync(guestProgram(info.Architecture));
  const recipe = shortHash(JSON.stringify([name, identity, links]));
  const lineage = changed?.owner ?? recipe;
  // By content: npm gives every file one date, so an update can leave the guest's path, size and time as they were.
  const version = `${lineage}-${shortHash(JSON.stringify([changed ? changed.image + recipe : base?.Id, shortHash(guest)]))}`;
  const tag = `${SANDBOX_REPOSITORY}:${version}`;

  if (!(await docker.getImage(tag).inspect().catch(ignoreMissing))) {
    const entries: Entry[] = [
      { name: '.bulkhead', type: 'directory' },
      { name: GUEST_PATH.slice(1), mode: 0o755, content: guest },
      // runc gives a tmpfs the mode of its mount point, and a setup leaves one that only root can write.
      { name: RUN_FOLDER.slice(1), type: 'directory', mode: 0o1777 },
      { name: VOLUME_TEMPLATE.slice(1), type: 'directory', mode: 0o700, uid: identity.uid, gid: identity.gid },
    ];
    // runc gives a tmpfs the mode of its mount point, and one that an earlier start has left is root's alone.
    for (const path of changed ? SCRATCH_FOLDERS : [])
      entries.push({ name: path.slice(1), type: 'directory', mode: 0o1777 });
    if (base) await extendImage(docker, changed?.image ?? base.Id, version, identity, entries);
    else await importSkeleton(docker, version, identity, [...entries, ...linkEntries(links)]);
    await removeOutdated(docker, lineage, tag);
  }
  const variables = (base?.Config.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2));
  return {
    tag,
    env: Object.fromEntries(variables) as Record<string, string>,
    volumes: Object.keys(base?.Config.Volumes ?? {}),
  };
}

function linkEntries(links: Record<string, string>): Entry[] {
  return Object.entries({ ...links, '/var/run': '../run' }).map(([path, linkname]) => ({
    name: path.slice(1),
    type: 'symlink',
    linkname,
  }));
}

function etcEntries(files: Record<string, string>): Entry[] {
  return Object.entries(files).map(([name, content]) => ({ name: `etc/${name}`, content }));
}

export function archive(entries: Entry[]): NodeJS.ReadableStream {
  const tar = pack();
  for (const { content = '', ...headers } of entries) {
    // The plain header holds ids up to 262143, and a company directory's are larger.
    const { uid = 0, gid = 0 } = headers;
    tar.entry({ ...headers, ...(uid + gid > 0 && { pax: { uid: String(uid), gid: String(gid) } }) }, content);
  }
  tar.finalize();
  return Readable.from(tar as AsyncIterable<Buffer>, { objectMode: false });
}

async function importSkeleton(docker: Docker, tag: string, identity: Identity, entries: Entry[]): Promise<void> {
  const accounts = accountFiles(identity, { shell: existsSync('/bin/bash') ? '/bin/bash' : undefined });
  const etc = etcEntries({ ...accounts, ...BROWSER_FILES, 'nsswitch.conf': NAME_SERVICE_FILES['nsswitch.conf'] });
  const folders = ['etc', 'var', 'run'].map((name): Entry => ({ name, type: 'directory' }));
  // Podman 4.3 ignores a separate `tag` here.
  const repo = `${SANDBOX_REPOSITORY}:${tag}`;
  await followToEnd(docker, await docker.importImage(archive([...folders, ...entries, ...etc]), { repo }));
}

/** The container is never started: nothing of the image runs here. */
async function extendImage(
  docker: Docker,
  base: string,
  tag: string,
  identity: Identity,
  entries: Entry[],
): Promise<void> {
  const container = await docker.createContainer({
    Image: base,
    Entrypoint: [GUEST_PATH],
    HostConfig: { NetworkMode: 'none' },
  });
  try {
    const names = ['passwd', 'group', FIREFOX_POLICY];
    const [passwd, group, ownPolicy] = await Promise.all(names.map((name) => readFrom(container, `/etc/${name}`)));
    const etc = etcEntries({ ...accountFiles(identity, { passwd, group }), ...(!ownPolicy && BROWSER_FILES) });
    await container.putArchive(archive([...entries, ...etc]), { path: '/' });
    await container.commit({ repo: SANDBOX_REPOSITORY, tag });
  } finally {
    await container.remove({ v: true, force: true });
  }
}

async function readFrom(container: Docker.Container, path: string): Promise<string | undefined> {
  const stream = await container.getArchive({ path }).catch(ignoreMissing);
  if (!stream) return undefined;
  const files = extract();
  stream.pipe(files);
  for await (const file of files) return (await text(file)) || undefined;
  return undefined;
}

/** The text of each of an image's lists of apt sources. Nothing of the image runs. */
export async function aptSourcesOf(docker: Docker, image: string): Promise<string[]> {
  const container = await docker.createContainer({
    Image: image,
    Entrypoint: [GUEST_PATH],
    HostConfig: { NetworkMode: 'none' },
  });
  try {
    const stream = await container.getArchive({ path: '/etc/apt' }).catch(ignoreMissing);
    if (!stream) return [];
    const files = extract();
    stream.on('error', (error: Error) => files.destroy(error)).pipe(files);
    const texts: string[] = [];
    for await (const file of files) {
      const { name, size = 0 } = file.header;
      if (APT_SOURCES.test(name) && size <= MAX_SOURCES_BYTES) texts.push(await text(file));
      else file.resume();
    }
    return texts;
  } finally {
    await container.remove({ v: true, force: true });
  }
}

/** Images made for an older guest. The engine refuses to remove one that is still in use. */
async function removeOutdated(docker: Docker, lineage: string, current: string): Promise<void> {
  const images = await docker.listImages({ filters: { reference: [`${SANDBOX_REPOSITORY}:${lineage}-*`] } });
  // Podman lists a tag with a registry in front.
  const outdated = images.flatMap((image) => image.RepoTags ?? []).filter((tag) => !tag.endsWith(current));
  await Promise.allSettled(outdated.map((tag) => docker.getImage(tag).remove()));
}

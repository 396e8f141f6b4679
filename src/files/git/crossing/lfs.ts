// Git LFS keeps a large file's content beside the repository, under its SHA-256. Commits hold only a pointer to it.
import { constants, mkdirSync, renameSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { removeFile } from '../../host/staging';
import { entryAt } from '../../host/tree';
import { COPY_LIMITS } from '../../limits';
import type { Edit, SandboxFiles } from '../../sync/transport/sandbox-files';
import { versionOf } from '../../version';
import type { Config } from '../config';
import { readBlobs } from '../content';
import type { HostRepo } from '../host-repo';
import { LIST_OBJECTS, objectsNamed } from '../objects';
import { GitError, lines, linesOf, type Git } from '../run';
import type { KeyChange } from '../state';

const MAX_POINTER_BYTES = 1024;
const POINTER = /^version \S+\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\nsize \d+\n/;

const pathOf = (oid: string): string => `lfs/objects/${oid.slice(0, 2)}/${oid.slice(2, 4)}/${oid}`;

/** The content that new values point to. `history` is what to tell `rev-list` about how far back to look. */
async function pointedTo(git: Git, changes: KeyChange[], history: string[]): Promise<string[]> {
  const { tips, blobs } = objectsNamed(changes);
  const list = async (revisions: string[], limits: string[]): Promise<string[]> =>
    revisions.length > 0
      ? linesOf(await git([...LIST_OBJECTS, '--stdin', ...limits], { input: lines(revisions) }))
      : [];
  const present = new Set([...(await list(tips, history)), ...(await list(blobs, []))]);
  if (present.size === 0) return [];
  const sizes = await git(['cat-file', '--batch-check'], { input: lines(present) });
  const small = linesOf(sizes)
    .map((line) => line.split(' '))
    .filter(([, type, size]) => type === 'blob' && Number(size) <= MAX_POINTER_BYTES);
  const found = new Set<string>();
  for await (const [, content] of readBlobs(
    git,
    small.map(([oid]) => oid!),
  )) {
    const oid = POINTER.exec(content?.toString('latin1') ?? '')?.[1];
    if (oid) found.add(oid);
  }
  return [...found];
}

/** What the host has of the content for its index, stashes and branches' tips. Older versions may be far larger. */
export async function largeFilesFor(host: HostRepo, changes: KeyChange[]): Promise<Edit[]> {
  const { commonDir } = host.layout;
  if (!entryAt(`${commonDir}/lfs/objects`)) return [];
  const local = changes.filter(({ key }) => !/^ref:refs\/(?!heads\/)/.test(key));
  return (await pointedTo(host.git, local, ['--no-walk'])).flatMap((oid) => {
    const content = `${commonDir}/${pathOf(oid)}`;
    const found = entryAt(content);
    return found?.kind === 'file' ? [{ path: pathOf(oid), version: versionOf(found), content, force: true }] : [];
  });
}

/** Git LFS writes this key when it first runs in a repository. */
export function usesLargeFiles(config: Config): boolean {
  return config.has('lfs.repositoryformatversion');
}

/**
 * Gives the host the content that the sandbox's new commits and index point to. It needs no review, since it is kept
 * only under its own hash. `git` sees the sandbox's objects, and `inside` is its git folder.
 */
export async function fetchLargeFiles(
  host: HostRepo,
  git: Git,
  sandboxFiles: SandboxFiles,
  inside: string,
  changes: KeyChange[],
): Promise<void> {
  let room = COPY_LIMITS.bytes;
  for (const oid of await pointedTo(git, changes, ['--not', '--all'])) {
    const target = `${host.layout.commonDir}/${pathOf(oid)}`;
    if (entryAt(target)) continue;
    const reports = await sandboxFiles.fetch(`${inside}/${pathOf(oid)}`);
    try {
      for (const { version, staged, error } of reports) {
        if (error) throw error as Error;
        if ((room -= version?.size ?? 0) < 0) throw new GitError('its LFS content is larger than a project may be');
        if (staged && version?.id === oid) await store(staged, target, `${host.layout.commonDir}/lfs/tmp/${oid}`);
      }
    } finally {
      for (const { staged } of reports) removeFile(staged);
    }
  }
}

/** By way of `scratch`, since the staged file may be on another disk, and half an object must not have its name. */
async function store(staged: string, target: string, scratch: string): Promise<void> {
  for (const path of [target, scratch]) mkdirSync(dirname(path), { recursive: true });
  await copyFile(staged, scratch, constants.COPYFILE_FICLONE);
  renameSync(scratch, target);
}

// A home in a microVM or on a cluster can be read only by its own guest. So a new one gets its caches as an archive from
// a sibling that is running. This machine passes the archive on, and never opens it.
import { createReadStream, createWriteStream, mkdirSync, rmSync } from 'node:fs';
import type { ClientHttp2Stream } from 'node:http2';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { isWithin, workspacePaths, type WorkspacePaths } from '../base/paths';
import { afterAwake } from '../base/patience';
import { repositoryOf } from '../base/repository';
import { statePath } from '../base/stored';
import type { Caller } from '../control/api/core';
import { SupervisorClient } from '../control/client';
import { CORE, PATHS, WARM } from '../guest-link/protocol';
import { siteOf, traitsOf } from '../tiers/traits';
import { donorsFor, startsEmpty, warmParts, warmWith } from '../tiers/warm/plan';
import { installFiles } from './installs';
import type { Requester, StartedGuest, Workspace } from './part';

/** Less than on this machine, since it crosses the link twice. */
const ROOM = 512 * 1024 ** 2;
const CROSSING_MS = 5 * 60_000;
const MAX_ANSWER_BYTES = 16 * 1024;

/** Fills a home that has never been used. A failure costs only downloads, so the requester is told and nothing throws. */
export async function warmFromSibling(
  workspace: Workspace,
  started: StartedGuest,
  requester: Requester,
): Promise<void> {
  const { paths, log } = workspace;
  const policy = workspace.policy();
  if (!traitsOf(started.tier, policy).needsHost || startsEmpty(paths)) return;
  const donors = donorsFor(paths);
  if (donors.length === 0 || (await wasUsed(started))) return;
  const archive = statePath(paths, 'packedCaches');
  const notes = await warmWith({ progress: requester.progress, log }, async () => {
    try {
      if (!(await askForArchive(donors, paths, siteOf(started.tier, policy), requester.caller))) return '';
      const stream = started.guest.open(WARM.unpack, partsOf(started, paths));
      const source = createReadStream(archive).on('error', (error) => stream.destroy(error));
      source.pipe(stream);
      let answer = '';
      for await (const chunk of bounded(stream, MAX_ANSWER_BYTES)) answer += chunk.toString();
      source.destroy();
      return answer;
    } finally {
      rmSync(archive, { force: true });
    }
  });
  for (const note of notes) requester.tell(note);
}

/** The other end. False if this sandbox has nothing for that one. */
export async function packForSibling(
  workspace: Workspace,
  started: StartedGuest,
  { root, site }: { root: string; site: string },
): Promise<boolean> {
  const { paths } = workspace;
  if (site !== siteOf(started.tier, workspace.policy())) return false;
  if (repositoryOf(root).id !== repositoryOf(paths.root).id || (await workspace.hasSeriousAlert())) return false;
  const sibling = workspacePaths(root, paths.home);
  mkdirSync(sibling.state, { recursive: true, mode: 0o700 });
  const stream = started.guest.open(WARM.pack, partsOf(started, paths)).end();
  // Headers and padding come on top of the room.
  await pipeline(bounded(stream, 2 * ROOM), createWriteStream(statePath(sibling, 'packedCaches'), { mode: 0o600 }));
  // The stream of a sandbox that was cut off ends too, and half a tool would be taken for a whole one.
  await started.guest.call(CORE.countProcesses, {});
  return true;
}

async function askForArchive(
  donors: WorkspacePaths[],
  { root }: WorkspacePaths,
  site: string,
  caller: Caller,
): Promise<boolean> {
  const failures: unknown[] = [];
  for (const donor of donors) {
    const client = new SupervisorClient(donor, () => caller);
    try {
      if ((await client.isRunning()) && (await client.call('warm.pack', { root, site })).packed) return true;
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
  return false;
}

/** Each start leaves the settings for installs in the home. */
async function wasUsed({ guest, home }: StartedGuest): Promise<boolean> {
  const paths = Object.keys(installFiles(home));
  return (await guest.call(PATHS.nearest, { paths })).some((nearest, at) => nearest === paths[at]);
}

/** A folder of the user's is no cache: it must neither be handed on, nor be written to. */
function partsOf({ home, folders }: StartedGuest, { root }: WorkspacePaths): { room: number; parts: string[] } {
  const theirs = [root, ...(folders?.gated ?? []).map((folder) => folder.root)];
  const isApart = (path: string): boolean => theirs.every((each) => !isWithin(each, path) && !isWithin(path, each));
  return { room: ROOM, parts: warmParts((path) => isApart(join(home, path))) };
}

async function* bounded(stream: ClientHttp2Stream, bytes: number): AsyncGenerator<Buffer> {
  const cancel = afterAwake(CROSSING_MS, () => stream.destroy(new Error('it took too long')));
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      if ((bytes -= chunk.length) < 0) throw new Error('the sandbox sent too much');
      yield chunk;
    }
    if (stream.rstCode) throw new Error('the sandbox broke off');
  } finally {
    cancel();
  }
}

import { posix } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { collectAfter } from '../../base/memory/collect';
import { printable } from '../../base/text';
import type { HostEntry } from '../host/tree';
import { isPartOfDatabase } from '../host/units';
import { below, byPath, encodeName, parentOf } from '../names';
import { isDotenv } from '../rules/patterns';
import type { Reporter } from '../types';
import { versionOf } from '../version';
import type { CopyState } from './copy-state';
import type { HostSide } from './host-side';
import {
  CHANGED_INSIDE,
  OPEN_INSIDE,
  UNREADABLE_OUTSIDE,
  type Edit,
  type SandboxFiles,
  type Writer,
} from './transport/sandbox-files';

const PROGRESS_FROM = 2000;

/** Makes the sandbox's version the host's. With no entry, removes it. */
export interface Push {
  path: string;
  entry?: HostEntry & { masked?: string };
  /** Where its bytes are, if not at its path. */
  content?: string;
  force?: boolean;
}

export interface PushResult {
  /** Some path changed inside meanwhile, so there is something to collect. */
  raced: boolean;
  /** These are open for writing inside. */
  open: string[];
  failures: { path: string; failure: string }[];
}

/** Decides which secrets stay outside, and warns of those that git has already. */
export class HiddenFiles {
  private readonly keptOut = new Set<string>();

  constructor(private readonly copy: CopyState) {}

  /** Git may have come to track what was kept out. */
  reconsider(): void {
    for (const path of this.keptOut) this.copy.state.changedOnHost(path);
    this.keptOut.clear();
  }

  async hides(path: string, entry: HostEntry, reporter: Reporter): Promise<boolean> {
    const match = this.copy.secrecyOf(path);
    if (!match) return false;
    if (!match.builtIn || entry.kind === 'folder') return true;
    if (entry.kind === 'link' && this.leadsToMasked(path, entry.id)) return false;
    if (!(await this.copy.repos.sharesThroughGit(path, entry))) {
      this.keptOut.add(path);
      return true;
    }
    const base = this.copy.base.get(path);
    if (!base || base.masked !== undefined) {
      const reason = `Git tracks ${path}, so the sandbox can read it although ${match.reason}. Untrack it, and change any secret in it.`;
      reporter.record({ kind: 'file', verdict: 'allowed', code: 'tracked-secret', severity: 'notice', path, reason });
      if (!this.copy.notes.get('warned')) reporter.tell(reason);
      this.copy.notes.set('warned', 'yes');
    }
    return false;
  }

  /** The packages of a monorepo often link to one .env file. Inside, such a link leads to the masked one. */
  private leadsToMasked(path: string, target: string): boolean {
    const end = posix.normalize(below(parentOf(path), target));
    return this.copy.masks.covers(path) && !/^(\/|\.\.\/)/.test(end) && !target.startsWith('/') && isDotenv(end);
  }
}

interface FirstCopy {
  host: HostSide;
  hidden: HiddenFiles;
  sandboxFiles: SandboxFiles;
  write: Writer;
}

/** Fills an empty copy with the project's files, and then its repositories. */
export async function fillCopy(first: FirstCopy, reporter: Reporter): Promise<void> {
  const { copy } = first.host;
  const files = await copyFiles(first, reporter);
  await collectAfter(files);
  await copy.repos.sendIn(first.write, reporter);
  await collectAfter(files);
}

async function copyFiles({ host, hidden, sandboxFiles, write }: FirstCopy, reporter: Reporter): Promise<number> {
  const { copy, scanner } = host;
  const found: Required<Pick<Push, 'path' | 'entry'>>[] = [];
  await scanner.scanAll((path, entry) => found.push({ path, entry }));
  const pushes: Push[] = [];
  for (const push of found) {
    const staysOut = copy.secrecyOf(push.path) && (await hidden.hides(push.path, push.entry, reporter));
    // A .env file goes in with the first round, which masks it.
    if (staysOut && copy.masks.covers(push.path)) copy.state.changedOnHost(push.path);
    if (staysOut || copy.repos.owns(push.path)) continue;
    // A database goes in with the first round, which keeps it whole.
    if (isPartOfDatabase(copy.store.root, push.path, push.entry)) copy.state.changedOnHost(push.path);
    else pushes.push(push);
  }
  const { failures } = await pushAll(copy, pushes, write, reporter, true);
  if (failures.length > 0) {
    // Half a copy is of no use, and may be what fills the disk.
    await sandboxFiles.empty(copy.scope.skipRules());
    throw new BulkheadError(describeFailures(failures), 'Free some space, or list large folders under files.private.');
  }
  return pushes.length;
}

/** Sends the host's versions in, and makes each that arrived the base. */
export async function pushAll(
  copy: CopyState,
  pushes: Push[],
  write: Writer,
  reporter: Reporter,
  sorted = false,
): Promise<PushResult> {
  const outcome: PushResult = { raced: false, open: [], failures: [] };
  if (pushes.length === 0) return outcome;
  const ordered = sorted
    ? pushes
    : [
        ...pushes
          .filter(({ entry }) => !entry)
          .sort(byPath)
          .reverse(),
        ...pushes.filter(({ entry }) => entry).sort(byPath),
      ];
  const edits = ordered.map(({ path, entry, content, force }): Edit => ({
    path,
    version: entry,
    content: entry?.masked === undefined ? (content ?? `${copy.store.root}/${path}`) : encodeName(entry.masked),
    force,
  }));
  let reportedAt = Date.now();
  const results = await write(edits, (done) => {
    if (edits.length < PROGRESS_FROM || Date.now() - reportedAt < 200) return;
    reportedAt = Date.now();
    reporter.progress(
      `Copying the project into the sandbox: ${done.toLocaleString('en-US')} of ${edits.length.toLocaleString('en-US')} files`,
    );
  });

  for (const [index, { path, entry }] of ordered.entries()) {
    const { failure, sent } = results[index]!;
    if (failure === undefined) {
      const stamp = sent && sent.size !== entry?.size ? '' : (entry?.stamp ?? '');
      copy.state.agreed(path, entry && { ...versionOf(entry), ...sent, stamp, masked: entry.masked });
      copy.release(path);
    } else if (failure === CHANGED_INSIDE) {
      outcome.raced = true;
      // A folder that still has the sandbox's files in it is the sandbox's folder now.
      if (copy.base.get(path)?.kind === 'folder' && entry?.kind !== 'folder') copy.state.parted(path);
      copy.state.changedOnHost(path);
    } else if (failure === OPEN_INSIDE) {
      outcome.open.push(path);
    } else if (failure !== UNREADABLE_OUTSIDE) {
      outcome.failures.push({ path, failure });
      copy.state.changedOnHost(path);
    }
  }
  return outcome;
}

export function describeFailures([first, ...rest]: PushResult['failures']): string {
  const others = rest.length > 0 ? ` and ${rest.length} more` : '';
  return `${printable(first!.path)}${others} could not be written in the sandbox: ${printable(first!.failure, 200)}.`;
}

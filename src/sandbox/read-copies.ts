import { constants } from 'node:fs';
import { open } from 'node:fs/promises';
import { relative } from 'node:path';
import { Turns } from '../base/async';
import { BulkheadError, messageOf } from '../base/errors';
import { destinationOf, isWithin } from '../base/paths';
import { formatBytes, plural, printable } from '../base/text';
import { overdue, pause } from '../base/time-slices';
import { hiderFor, MIRROR_LIMITS } from '../files/folders/readable';
import { entryAt, namesIn, type HostEntry } from '../files/host/tree';
import { below, native } from '../files/names';
import { READ_COPIES, type ReadCopyEntry } from '../guest-link/protocol';
import { identityOf } from '../tiers/identity';
import { outermost } from '../tiers/local/host-image';
import { LOCAL_STORAGE, readPaths } from '../tiers/local/layout';
import type { Part, Requester, StartedGuest, Workspace } from './part';

const BATCH_BYTES = 2 * 1024 ** 2;

type Listing = Map<string, HostEntry & { source: string }>;

/** Where nothing can be mounted, sends the paths of `files.read` as copies, and their changes before each command. */
export class ReadCopiesPart implements Part {
  private readonly turns = new Turns();
  private started?: StartedGuest;
  private listed: string[] = [];
  private sent = new Map<string, string>();
  private batch: ReadCopyEntry[] = [];
  private batchBytes = 0;

  constructor(private readonly workspace: Workspace) {}

  async attach(started: StartedGuest, { caller }: Requester): Promise<void> {
    if (started.launched.storage === LOCAL_STORAGE) return;
    const { paths, log } = this.workspace;
    const listed = readPaths({ paths, log, policy: this.workspace.policy() }, identityOf(caller.env));
    const gated = started.folders?.gated.map(({ root }) => root) ?? [];
    this.listed = listed.filter((path) => !gated.some((root) => isWithin(root, path)));
    for (const path of this.listed) {
      const inner = gated.find((root) => isWithin(path, root));
      if (inner) throw this.refusal(path, `it holds ${inner}, which is in \`files.write\``);
    }
    this.started = started;
    await started.guest.call(READ_COPIES.show, { paths: outermost(this.listed) });
  }

  async beforeCommand(): Promise<void> {
    if (this.listed.length > 0) await this.turns.take(() => this.update());
  }

  private async update(): Promise<void> {
    const listing = await this.list();
    const [before, now] = [this.sent, new Map([...listing].map(([path, entry]) => [path, versionOf(entry)]))];
    // After a failure nothing is known of the copies, and the next command sends them anew.
    [this.sent, this.batch, this.batchBytes] = [new Map(), [], 0];
    for (const path of [...before.keys()].reverse()) if (!now.has(path)) await this.add(path, 'absent');
    for (const [path, entry] of listing) {
      // A file that was saved a moment ago has no stamp yet.
      if (before.get(path) === now.get(path) && (entry.kind !== 'file' || entry.stamp !== '')) continue;
      if (entry.kind === 'file') await this.addFile(path, entry.source, (entry.mode & 0o100) !== 0);
      else await this.add(path, entry.kind === 'link' ? 'link' : 'folder', Buffer.from(entry.id));
    }
    await this.flush();
    this.sent = now;
  }

  private async list(): Promise<Listing> {
    const listing: Listing = new Map();
    let bytes = 0;
    for (const top of outermost(this.listed)) {
      const named = this.listed
        .filter((path) => path !== top && isWithin(top, path))
        .map((path) => relative(top, path));
      const [hides, real] = [hiderFor(this.workspace.policy().files.hide, named), destinationOf(top)];
      const visit = async (name: string): Promise<void> => {
        const [path, source] = name ? [`${top}/${name}`, `${real}/${name}`] : [top, real];
        const entry = name && hides(name) ? undefined : entryAt(source);
        if (!entry) return;
        listing.set(path, { ...entry, source });
        if ((bytes += entry.size) > MIRROR_LIMITS.bytes || listing.size > MIRROR_LIMITS.files) {
          const limit = `${plural(MIRROR_LIMITS.files, 'file')} or ${formatBytes(MIRROR_LIMITS.bytes)}`;
          throw this.refusal(top, `all such paths together may have at most ${limit}`);
        }
        if (overdue()) await pause();
        if (entry.kind === 'folder') for (const inner of namesIn(source) ?? []) await visit(below(name, inner));
      };
      await visit('');
    }
    return listing;
  }

  private async addFile(path: string, source: string, executable: boolean): Promise<void> {
    const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
    // Gone meanwhile, or closed to this user, and so to the sandbox.
    const file = await open(native(source), flags).catch(() => undefined);
    await this.add(path, file ? 'file' : 'absent', undefined, executable);
    for await (const piece of file?.createReadStream({ highWaterMark: BATCH_BYTES / 8 }) ?? []) {
      await this.add(path, 'more', piece as Buffer, executable);
    }
  }

  private async add(path: string, kind: ReadCopyEntry['kind'], content?: Buffer, executable = false): Promise<void> {
    this.batch.push({ path, kind, content: content?.toString('base64') ?? '', executable });
    this.batchBytes += path.length + (content?.length ?? 0);
    if (this.batchBytes >= BATCH_BYTES) await this.flush();
  }

  private async flush(): Promise<void> {
    const entries = this.batch.splice(0);
    this.batchBytes = 0;
    if (entries.length === 0) return;
    await this.started?.guest.call(READ_COPIES.edit, { entries }).catch((error: unknown) => {
      throw new BulkheadError(
        `The paths in \`files.read\` could not be copied into the sandbox: ${printable(messageOf(error), 300)}`,
        'Run the command again, or name smaller folders there.',
      );
    });
  }

  private refusal(path: string, cause: string): BulkheadError {
    return new BulkheadError(
      printable(`This sandbox gets ${path} as a copy, and cannot: ${cause}.`, 600),
      'Name narrower paths in `files.read`.',
    );
  }
}

function versionOf({ kind, id, stamp }: HostEntry): string {
  return kind === 'folder' ? kind : `${kind} ${kind === 'link' ? id : stamp}`;
}

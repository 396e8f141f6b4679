import { Turns } from '../../base/async';
import { errnoOf, messageOf } from '../../base/errors';
import { formatBytes, printable } from '../../base/text';
import type { TemporaryChange, TemporaryFile, TemporaryOutcome } from '../../guest-link/protocol';
import { MAX_TEMPORARY_BYTES, TEMPORARY_FOLDER } from '../../guest-link/protocol/constants';
import { ancestorsOf, nameOf, parentOf } from '../names';
import { createClassifier, foldPath } from '../rules/patterns';
import { bearsOut, digestOf, toInsert, type Intent } from './claims';
import type { OutsideFolder, Sight } from './outside';
import type { Entry, TemporaryRecord } from './record';

const MAX_CLAIMS = 8;
const MAX_NOTICES = 10;
const TOO_LARGE = `is over ${formatBytes(MAX_TEMPORARY_BYTES)}`;
/** Where programs look for settings, sockets and an agent's current folder. */
const RESERVED = /^(\.|bulkhead-|claude-[^/]*-cwd$|claude-\d+(\/|$))/;

/** The sandbox's temporary folder. Its answers are untrusted. */
export interface InsideFolder {
  read(query: { name: string; known: string }): Promise<TemporaryFile>;
  edit(change: TemporaryChange): Promise<TemporaryOutcome>;
  makeFolder(name: string): Promise<unknown>;
}

export interface TemporaryUse extends Intent {
  name: string;
  /** The edit moves that file here. */
  from?: string;
}

const shown = (name: string): string => printable(`${TEMPORARY_FOLDER}/${name}`, 500);

/**
 * Carries single files between the two temporary folders. What an agent's file tool wrote goes in before the next
 * command. A command's file comes out only when such a tool is about to read or edit that very path.
 */
export class Carrier {
  private readonly turns = new Turns();
  private readonly classifier = createClassifier();
  private inside?: InsideFolder;
  /** The digest that both sides last had of each file, in the present sandbox. */
  private readonly base = new Map<string, string>();
  private readonly wantedFolders = new Set<string>();
  private notices: string[] = [];

  constructor(
    private readonly outside: OutsideFolder,
    private readonly record: TemporaryRecord,
    private readonly broughtOut: (path: string) => void,
  ) {}

  attach(inside: InsideFolder): Promise<void> {
    return this.inTurn(async () => void (this.inside = inside));
  }

  /** The sandbox's folder ends with it, so what commands made of a tool's files is kept for the next one. */
  detach(): Promise<void> {
    return this.inTurn(async () => {
      const { inside } = this;
      this.inside = undefined;
      for (const entry of this.record.entries) {
        const { name, written } = entry;
        const known = this.base.get(name);
        if (!inside || !written || !known) continue;
        const found = await inside.read({ name, known }).catch(() => undefined);
        if (!found) continue;
        entry.executable = found.executable;
        const content = contentOf(found);
        if (content) this.record.keep(entry, content, known);
        else if (found.kind === 'absent' && known === entry.known?.digest) entry.written = false;
      }
      this.base.clear();
    });
  }

  /** After a reset, nothing that a command made comes back. */
  forgetKept(): Promise<void> {
    return this.inTurn(async () => {
      for (const entry of this.record.entries) this.record.dropKept(entry);
    });
  }

  /** Gives what the command should be told. */
  beforeCommand(): Promise<string[]> {
    return this.inTurn(async () => {
      await this.carryIn();
      return this.notices.splice(0);
    });
  }

  /** `folder` is one that the agent made for its session. Gives the reason why the tool must not go ahead, if any. */
  beforeTool(uses: TemporaryUse[], folder?: string): Promise<string | undefined> {
    return this.inTurn(async () => {
      if (folder !== undefined) {
        this.record.addFolder(folder, this.outside.identityOf(folder));
        this.wantedFolders.add(folder);
      }
      await this.carryIn();
      for (const { name, whole, from } of uses) {
        const obstacle = whole === undefined && from === undefined && (await this.bringOut(this.record.use(name)));
        if (obstacle) return `${shown(name)} ${obstacle}`;
      }
      for (const use of uses) if (use.whole || use.removes || use.part !== undefined) this.claim(use);
      return undefined;
    });
  }

  private inTurn<T>(work: () => Promise<T>): Promise<T> {
    return this.turns.take(() => work().finally(() => this.record.save()));
  }

  private claim({ name, from, whole, part, removes }: TemporaryUse): void {
    const source = this.record.use(from ?? name);
    const entry = this.record.use(name);
    const sight = this.outside.look(name);
    // An edit does not make the rest of a file the tool's.
    const edited = part === undefined ? undefined : this.knownContent(source);
    if (edited && from !== undefined) part ||= toInsert(edited.toString()).part;
    const before = sight.kind === 'file' ? sight.stamp : '';
    const claim = { whole, part: edited && part, removes, before, makes: this.outside.missingAbove(name) };
    entry.claims = [...entry.claims, claim].slice(-MAX_CLAIMS);
    entry.told = undefined;
  }

  private knownContent({ name, known }: Entry): Buffer | undefined {
    return known && isKnown(this.outside.look(name), known) ? this.outside.read(name, known.stamp) : undefined;
  }

  private async carryIn(): Promise<void> {
    const { inside } = this;
    for (const entry of this.record.entries) {
      const removed = this.review(entry);
      try {
        if (inside) await this.send(inside, entry, removed);
      } catch (error) {
        this.tellOnce(entry, `could not be put into the sandbox: ${printable(messageOf(error), 300)}.`);
      }
    }
    if (!inside) return;
    // A command that needs the folder says so itself.
    for (const folder of this.wantedFolders) await inside.makeFolder(folder).catch(() => {});
    this.wantedFolders.clear();
  }

  /** Finds out what has become of the file outside. True when a tool has removed it. */
  private review(entry: Entry): boolean {
    const { name, known, claims } = entry;
    const sight = this.outside.look(name);
    if (sight.kind === 'absent') {
      const removed = claims.some(({ removes }) => removes);
      if (known || removed) this.record.dropKept(entry);
      Object.assign(entry, { known: undefined, written: undefined, claims: claims.filter(({ removes }) => !removes) });
      return removed;
    }
    if (known && isKnown(sight, known)) return false;
    const due = claims.filter(({ before }) => sight.kind !== 'file' || before !== sight.stamp);
    if (due.length === 0 && (!known || entry.told)) return false;
    const content = sight.kind === 'file' ? this.outside.read(name, sight.stamp) : undefined;
    if (content && sight.kind === 'file') {
      const now = { stamp: sight.stamp, digest: digestOf(content), size: content.length };
      const met = due.findLast((claim) => bearsOut(content, claim));
      if (met) {
        for (const folder of met.makes) this.record.addFolder(folder, this.outside.identityOf(folder));
        // A command may have removed or changed the same text since it last went in.
        if (met.whole && this.base.get(name) === now.digest) this.base.delete(name);
        Object.assign(entry, { written: true, told: undefined, claims: claims.slice(claims.indexOf(met) + 1) });
      }
      if (met || now.digest === known?.digest) {
        entry.known = now;
        return false;
      }
    }
    const older = this.base.has(name) ? ', and the sandbox keeps its older version' : '';
    if (!entry.written && due.length === 0) entry.known = undefined;
    else this.tellOnce(entry, `${whyOutside(sight)}, so it stays outside${older}. To use it, put it in the project.`);
    return false;
  }

  private async send(inside: InsideFolder, entry: Entry, removed: boolean): Promise<void> {
    const { name, known, written, executable, keptOver } = entry;
    const put = async (content: Buffer, digest: string): Promise<void> => {
      const change = { name, known: this.base.get(name) ?? '', content: content.toString('base64'), executable };
      const { aside } = await inside.edit(change);
      this.base.set(name, digest);
      if (aside) this.tell(name, `is now the file tool's version. A command's is beside it, as ${printable(aside)}.`);
    };
    const kept = this.record.kept(entry);
    if (kept) await put(kept, keptOver!);
    this.record.dropKept(entry);
    if (removed) {
      await inside.edit({ name, known: this.base.get(name) ?? '', remove: true });
      this.base.delete(name);
    } else if (written && known && this.base.get(name) !== known.digest) {
      const content = this.knownContent(entry);
      if (content) await put(content, known.digest);
    }
  }

  /** Gives the reason why the tool would not find what a command left at that path, if there is one. */
  private async bringOut(entry: Entry): Promise<string | undefined> {
    const { name } = entry;
    const base = this.base.get(name);
    const known = this.outside.look(name).kind === 'absent' ? '' : (base ?? '');
    const found = await this.inside?.read({ name, known });
    // A tool may have written the file anew since that version was kept.
    const kept = entry.keptOver === entry.known?.digest ? this.record.kept(entry) : undefined;
    const content = kept ?? (found && contentOf(found));
    // Nothing is awaited from here on, so that the file is written as it was judged.
    const sight = this.outside.look(name);
    const isOurs = entry.known !== undefined && isKnown(sight, entry.known);
    const useShell = 'Use a shell command on it.';
    if (!content) {
      const kind = found?.kind ?? 'absent';
      // Otherwise the tool would be shown a picture that a command has since removed.
      if (kind === 'absent' && base && isOurs && !entry.written) this.outside.remove(name);
      if (kind === 'absent' || kind === 'known' || kind === 'mounted') return undefined;
      if (kind === 'folder') {
        const partial = sight.kind === 'absent' || this.record.ownsFolder(name, this.outside.identityOf(name));
        return partial ? `is a folder in the sandbox, and only single files come out. ${useShell}` : undefined;
      }
      if (kind !== 'other') return `${TOO_LARGE} in the sandbox, which is too large to come out. ${useShell}`;
      return sight.kind === 'absent' || isOurs ? `is no plain file in the sandbox. ${useShell}` : undefined;
    }

    const digest = digestOf(content);
    const neverWentIn = entry.written && !kept && base !== entry.known?.digest;
    if (sight.kind !== 'absent' && (!isOurs || neverWentIn)) {
      const present = sight.kind === 'file' ? this.outside.read(name, sight.stamp) : undefined;
      if (present?.equals(content)) return undefined;
      return `differs between the sandbox and the user's computer, where it is not replaced. Give the sandbox's another name, or use a shell command on it.`;
    }
    const objection = isOurs ? undefined : this.objectionToNew(name);
    if (objection)
      return `stays in the sandbox, since ${objection}. Copy it to a new name in ${TEMPORARY_FOLDER}, or use a shell command on it.`;
    try {
      for (const folder of this.outside.missingAbove(name)) {
        this.outside.makeFolder(folder);
        this.record.addFolder(folder, this.outside.identityOf(folder));
      }
      if (!isOurs || entry.known?.digest !== digest) {
        this.outside.write(name, content, isOurs ? 'replace' : 'new');
        this.broughtOut(`${TEMPORARY_FOLDER}/${name}`);
      }
    } catch (error) {
      return `could not be brought out of the sandbox (${errnoOf(error) ?? messageOf(error)}). ${useShell}`;
    }
    const written = this.outside.look(name);
    entry.known = written.kind === 'file' ? { stamp: written.stamp, digest, size: content.length } : undefined;
    this.record.dropKept(entry);
    if (found) this.base.set(name, digest);
    return undefined;
  }

  private objectionToNew(name: string): string | undefined {
    const folders = [...ancestorsOf(name)];
    const isOwn = (folder: string): boolean => this.record.ownsFolder(folder, this.outside.identityOf(folder));
    const within = parentOf(this.outside.missingAbove(name)[0] ?? name);
    if (within !== '' && !isOwn(within)) return `${shown(within)} is another program's folder on the user's computer`;
    const { classifier } = this;
    const isSpecial =
      (RESERVED.test(foldPath(name)) && !folders.some(isOwn)) ||
      // With it, git would take the folder for a repository.
      foldPath(nameOf(name)) === 'head' ||
      (classifier.held(name) ?? classifier.hidden(name) ?? classifier.private(name));
    return isSpecial ? "programs on the user's computer act on a file of that name by themselves" : undefined;
  }

  private tellOnce(entry: Entry, text: string): void {
    if (!entry.told) this.tell(entry.name, text);
    entry.told = true;
  }

  private tell(name: string, text: string): void {
    this.notices = [...this.notices, `${shown(name)} ${text}`].slice(-MAX_NOTICES);
  }
}

function isKnown(sight: Sight, { stamp }: { stamp: string }): boolean {
  return sight.kind === 'file' && sight.stamp === stamp;
}

function contentOf({ kind, content = '' }: TemporaryFile): Buffer | undefined {
  const bytes = kind === 'file' ? Buffer.from(content, 'base64') : undefined;
  return bytes && bytes.length <= MAX_TEMPORARY_BYTES ? bytes : undefined;
}

function whyOutside(sight: Sight): string {
  if (sight.kind !== 'file') return "is a link or another user's, or lies in such a folder";
  return sight.size > MAX_TEMPORARY_BYTES ? TOO_LARGE : "has content that the agent's file tool did not write";
}

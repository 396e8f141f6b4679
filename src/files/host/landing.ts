import {
  chmodSync,
  copyFileSync,
  linkSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { errnoOf, isDiskFull } from '../../base/errors';
import { readFileIfPresent } from '../../base/state-file';
import { IN_GATE } from '../../base/stored';
import { overdue, pause } from '../../base/time-slices';
import { ancestorsOf, below, byPath, native, parentOf, SCRATCH } from '../names';
import { folderVersion, same, versionOf, type Version } from '../version';
import { appendTail } from './append';
import { OpenCheck } from './open-check';
import { copyWithHoles, copyWithHolesSync } from './sparse';
import { isDatabase, SIDECARS } from './sqlite';
import { removeFile } from './staging';
import { entryAt, HostTree, lookAt, seconds, UNTOUCHABLE, type HostEntry } from './tree';
import { keptAs, type UndoLog } from './undo-log';
import type { Writers } from './writers';

const FORMAT = IN_GATE.landing.format;
const PREVIEWS = 200;
const PREVIEW_BYTES = 256 * 1024;

/** Puts `after` where the host has `before`. A file's content is in `staged`, which a landed step uses up. */
export interface Step {
  path: string;
  before?: HostEntry;
  after?: Version;
  staged?: string;
  /** `after` only adds to the end of a log, so the host's file stays the same file. */
  grows?: boolean;
}

export type Outcome =
  | { result: 'landed'; entry?: HostEntry }
  /** The host no longer has `before`, a parent is no folder, or another spelling has the name. */
  | { result: 'changed' }
  | { result: 'not-empty' }
  /** A program has these files open for writing. */
  | { result: 'open'; files: string[] }
  | { result: 'failed'; error: unknown };

/** A step as it is written down before it is taken. */
interface Intent extends Step {
  kept: string;
  /** Where its entry is not the journal's. */
  log?: string;
  /** The project is on another file system than the store, so files pass through a scratch folder beside them. */
  far?: boolean;
}

/**
 * The only code that changes the project's files. The old version is renamed away and checked, and the new one is
 * linked in, which fails if the name is taken. So there is no moment at which a host's save could be overwritten.
 * A file that is open for writing stays. A kill between the two leaves the old version in the store, and `recover` puts it back.
 */
export class Landing {
  constructor(
    private readonly root: string,
    private readonly logs: { get(id: string): UndoLog },
    private readonly journal: string,
    private readonly writers: Writers,
  ) {}

  /** Steps that belong to several commands land together all the same, each in the log that is named for its path. */
  async land(steps: Step[], logs: UndoLog | ((path: string) => UndoLog)): Promise<Map<string, Outcome>> {
    this.recover();
    const logFor = typeof logs === 'function' ? logs : () => logs;
    const first = logFor(steps[0]?.path ?? '');
    const used = new Set([first]);
    const tree = new HostTree(this.root);
    const removals = [...steps.filter((step) => !step.after), ...sidecarsOf(steps, tree)].sort(byPath);
    const others = steps.filter((step) => step.after).sort(byPath);
    const [prefix, far] = [first.newName(), new Map<string, boolean>()];
    const intents = [...removals.reverse(), ...others].map((step, index): Intent => {
      const folder = [...ancestorsOf(step.path)].find((above) => tree.isFolder(above)) ?? '';
      if (!far.has(folder)) far.set(folder, isFar(first.folder, tree.absolute(folder)));
      const entry = logFor(step.path);
      used.add(entry);
      const [after, log] = [step.after && versionOf(step.after), entry === first ? undefined : entry.id];
      return { ...step, after, kept: `${prefix}-${index}`, log, far: far.get(folder) };
    });
    writeFileSync(this.journal, JSON.stringify({ version: FORMAT, entry: first.id, intents }), { mode: 0o600 });

    const outcomes = new Map<string, Outcome>();
    let full: Outcome | undefined;
    const check = new OpenCheck(intents, tree, this.writers);
    for (const [index, intent] of intents.entries()) {
      const files = await check.blocking(index);
      const entry = logFor(intent.path);
      try {
        outcomes.set(intent.path, files ? { result: 'open', files } : (full ?? (await this.take(intent, entry, tree))));
      } catch (error) {
        outcomes.set(intent.path, { result: 'failed', error });
        if (isDiskFull(errnoOf(error))) full = { result: 'failed', error };
        try {
          this.mend(intent, entry, tree);
          this.clearScratch(intent, entry, tree);
        } catch {
          // The journal stays, for the next landing or the next start.
          throw error;
        }
      }
      if (overdue()) {
        await pause();
        tree.forget();
      }
    }
    for (const entry of used) entry.save();
    removeFile(this.journal);
    return outcomes;
  }

  /**
   * After a kill: a step that was half taken is taken back, and one that was finished is entered in the history.
   * Returns the steps that were under way.
   */
  recover(): Step[] {
    const text = readFileIfPresent(this.journal)?.toString();
    if (text === undefined) return [];
    const journal = parseJournal(text);
    if (journal) {
      const tree = new HostTree(this.root);
      const idOf = ({ log }: Intent): string => log ?? journal.entry;
      const entries = new Map([...new Set(journal.intents.map(idOf))].map((id) => [id, this.logs.get(id)]));
      for (const intent of journal.intents) this.mend(intent, entries.get(idOf(intent))!, tree);
      for (const entry of entries.values()) entry.save();
      for (const intent of journal.intents) this.clearScratch(intent, entries.get(idOf(intent))!, tree);
    }
    removeFile(this.journal);
    return journal?.intents ?? [];
  }

  private async take(intent: Intent, entry: UndoLog, tree: HostTree): Promise<Outcome> {
    const { path, before, after } = intent;
    if (after && !this.makeParents(path, entry, tree)) return { result: 'changed' };
    if (!isStill(before, tree.look(path), true)) return { result: 'changed' };
    const target = native(tree.absolute(path));
    if (before?.kind === 'folder' && after?.kind === 'folder') {
      chmodSync(target, after.mode);
      entry.record({ path, before: versionOf(before), after });
      return { result: 'landed', entry: { ...after, stamp: '' } };
    }

    const { kept, parked, scratch } = this.placesOf(intent, entry);
    const preview =
      after?.kind === 'file' && after.size <= PREVIEW_BYTES && entry.size < PREVIEWS
        ? `${intent.kept}-after`
        : undefined;
    let source = intent.staged;
    if (preview) copyFileSync(source!, `${entry.folder}/${preview}`);
    if (intent.far) {
      mkdirSync(native(scratch), { recursive: true });
      writeFileSync(native(`${scratch}/.gitignore`), '*\n');
      if (before?.kind === 'file') await copyWithHoles(tree.absolute(path), kept);
      if (source) await copyWithHoles(source, (source = `${scratch}/new`));
    }
    if (after?.kind === 'file') {
      chmodSync(native(source!), after.mode);
      utimesSync(native(source!), seconds(Date.now() * 1000), seconds(after.mtime));
    }

    let outcome: Outcome | undefined;
    const grown = intent.grows && (await this.grow(intent, kept, tree));
    if (before?.kind === 'folder') {
      tree.forget();
      if (!succeeds(() => rmdirSync(target), 'ENOTEMPTY')) outcome = { result: 'not-empty' };
    } else if (before && !grown) {
      if (!succeeds(() => renameSync(target, native(parked)), 'ENOENT')) outcome = { result: 'changed' };
      else if (!isStill(before, lookAt(parked), false)) outcome = { result: 'changed' };
    }
    if (!outcome && !grown && after && !create(tree.absolute(path), after, source)) outcome = { result: 'changed' };
    tree.forget(path);
    if (outcome) {
      removeFile(preview && `${entry.folder}/${preview}`);
      this.mend(intent, entry, tree, true);
      this.clearScratch(intent, entry, tree);
      return outcome;
    }

    removeFile(intent.staged);
    if (before?.kind === 'link') removeFile(native(parked));
    this.clearScratch(intent, entry, tree);
    entry.record({ path, before: keptAs(before, intent.kept), after: keptAs(after, preview) });
    const now = entryAt(tree.absolute(path));
    const untouched = now && after && now.size === after.size && Math.abs(now.mtime - after.mtime) <= 1;
    return { result: 'landed', entry: after && { ...after, stamp: untouched ? now.stamp : '' } };
  }

  private async grow({ path, before, after, staged, far }: Intent, kept: string, tree: HostTree): Promise<boolean> {
    // A half-made copy must never be taken for the old version.
    if (!far) await copyWithHoles(tree.absolute(path), `${staged}-old`);
    const grown = appendTail(tree.absolute(path), before!, after!, staged!);
    if (!far && grown) renameSync(`${staged}-old`, kept);
    else removeFile(`${staged}-old`);
    return grown;
  }

  /** Leaves a path whole, wherever its step stopped. `abandoned` says that the step is known not to have finished. */
  private mend(intent: Intent, entry: UndoLog, tree: HostTree, abandoned = false): void {
    const { path, before, after } = intent;
    tree.forget();
    if (!tree.isFolder(parentOf(path)) && after) return;
    const { kept, parked } = this.placesOf(intent, entry);
    const moved = entryAt(parked);
    let now = tree.look(path);
    if (!now && (after || abandoned) && moved && create(tree.absolute(path), moved, parked)) {
      removeFile(native(parked));
      removeFile(kept);
    } else if (!now && after && before?.kind === 'folder') {
      create(tree.absolute(path), before);
    } else if (now !== UNTOUCHABLE) {
      const arrived =
        !abandoned && now?.kind === after?.kind && now?.size === after?.size && !isStill(before, now, true);
      const setAside = moved ?? (intent.far && arrived && entryAt(kept));
      if (intent.far && moved?.kind === 'file') {
        // The earlier copy may be read-only.
        removeFile(kept);
        copyWithHolesSync(parked, kept);
      }
      if (arrived && after) now = { ...after, stamp: '' };
      // What the same command landed earlier is not kept, so it may be gone already.
      if (setAside || (arrived && (before?.kind !== 'file' || same(entry.file(path)?.after, before)))) {
        entry.record({ path, before: keptAs(before, intent.kept), after: now && versionOf(now) });
      }
    }
  }

  private clearScratch(intent: Intent, entry: UndoLog, tree: HostTree): void {
    if (!intent.far || !tree.isFolder(parentOf(intent.path))) return;
    rmSync(native(this.placesOf(intent, entry).scratch), { recursive: true, force: true });
  }

  private placesOf({ path, kept, far }: Intent, entry: UndoLog): { kept: string; parked: string; scratch: string } {
    const scratch = `${this.root}/${below(parentOf(path), SCRATCH)}`;
    return { kept: `${entry.folder}/${kept}`, parked: far ? `${scratch}/${kept}` : `${entry.folder}/${kept}`, scratch };
  }

  private makeParents(path: string, entry: UndoLog, tree: HostTree): boolean {
    const parent = parentOf(path);
    if (tree.isFolder(parent)) return true;
    if (!this.makeParents(parent, entry, tree) || !create(tree.absolute(parent), folderVersion(0o755))) return false;
    tree.forget(parent);
    entry.record({ path: parent, after: folderVersion(0o755) });
    return true;
  }
}

/** What a killed program left beside a database goes to the store with it: SQLite would replay it into the new file. */
function sidecarsOf(steps: Step[], tree: HostTree): Step[] {
  const paths = new Set(steps.map(({ path }) => path));
  return steps.flatMap(({ path, before, after, staged }) => {
    const leaves = before?.kind === 'file' && isDatabase(tree.absolute(path), before);
    const arrives = after?.kind === 'file' && isDatabase(staged!, { ...after, stamp: '' });
    if (!(leaves || arrives) || !isStill(before, tree.look(path), true)) return [];
    return SIDECARS.map((suffix) => ({ path: path + suffix, before: tree.entry(path + suffix) })).filter(
      (step) => step.before?.kind === 'file' && !paths.has(step.path),
    );
  });
}

/** False when the name is taken. */
function create(absolute: string, version: Version, content?: string): boolean {
  const target = native(absolute);
  return succeeds(() => {
    if (version.kind === 'link') return symlinkSync(native(version.id), target);
    if (version.kind === 'folder') {
      mkdirSync(target, version.mode);
      return chmodSync(target, version.mode);
    }
    // FAT and some shared folders have no hard links, and on a full disk a rename may work where a link does not.
    if (succeeds(() => linkSync(native(content!), target), 'EPERM', 'ENOTSUP', 'ENOSYS', 'ENOSPC')) return;
    if (!lookAt(absolute)) renameSync(native(content!), target);
    else throw Object.assign(new Error(`${absolute} exists`), { code: 'EEXIST' });
  }, 'EEXIST');
}

function succeeds(action: () => void, ...expected: string[]): boolean {
  try {
    action();
    return true;
  } catch (error) {
    if (expected.includes(errnoOf(error) ?? '')) return false;
    throw error;
  }
}

/** A rename changes a file's change time, so the whole stamp counts only before it. */
function isStill(expected: HostEntry | undefined, found: ReturnType<typeof lookAt>, byStamp: boolean): boolean {
  if (!expected || !found || found === UNTOUCHABLE) return expected === found;
  if (expected.kind !== 'file' || found.kind !== 'file')
    return expected.kind === found.kind && expected.id === found.id;
  if (byStamp && expected.stamp && found.stamp) return expected.stamp === found.stamp;
  return expected.size === found.size && expected.mtime === found.mtime;
}

/** Two mounts of one disk have the same device number. Linux refuses a rename between them before it looks for the file. */
function isFar(store: string, folder: string): boolean {
  try {
    if (lstatSync(store).dev !== lstatSync(native(folder)).dev) return true;
    renameSync(`${store}/none`, native(`${folder}/${SCRATCH}`));
  } catch (error) {
    return errnoOf(error) === 'EXDEV';
  }
  return false;
}

/** A journal that was cut short was still being written, so none of its steps had begun. */
function parseJournal(text: string): { entry: string; intents: Intent[] } | undefined {
  try {
    return JSON.parse(text) as { entry: string; intents: Intent[] };
  } catch {
    return undefined;
  }
}

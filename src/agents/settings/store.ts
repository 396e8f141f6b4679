import { accessSync, chmodSync, constants, existsSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { BulkheadError, errnoOf, messageOf } from '../../base/errors';
import { shortHash } from '../../base/paths';
import { homeFile, readFileIfPresent, writeFileAtomic, type StateFile } from '../../base/state-file';
import { homePath } from '../../base/stored';
import { followLinks } from '../links';
import {
  applyChanges,
  describeChange,
  replacedValue,
  hasChange,
  hasTrace,
  undoChanges,
  withObject,
  type Change,
} from './changes';
import { nodeAt, valueOf } from './json-edit';

/** Changes to one settings file of another program. */
export interface SettingsPlan {
  /** What the changes are for, such as an agent's name. */
  purpose: string;
  file: string;
  changes: Change[];
  /** Set where the program reads plain JSON only, and goes on without a file that has more. */
  plainJson?: { skipsBom: boolean };
}

/** All that is needed to undo a plan. */
export interface SettingsRecord extends SettingsPlan {
  /** Absent when there was no file. */
  before?: string;
  time: string;
}

function recordFile(home: string, { purpose, file }: SettingsPlan): StateFile<SettingsRecord> {
  return homeFile(home, 'settingsRecords', `${purpose}-${shortHash(file)}.json`);
}

export function recordOf(home: string, plan: SettingsPlan): SettingsRecord | undefined {
  return recordFile(home, plan).read();
}

/** Newest first, which is the order to undo them in. With `damaged`, one bad record does not stop the others. */
export function allRecords(home: string, damaged?: (error: unknown) => void): SettingsRecord[] {
  const folder = homePath(home, 'settingsRecords');
  const read = (name: string): SettingsRecord | undefined => {
    try {
      return homeFile<SettingsRecord>(home, 'settingsRecords', name).read();
    } catch (error) {
      if (!damaged) throw error;
      return void damaged(error);
    }
  };
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.endsWith('.json'))
    .flatMap((name) => read(name) ?? [])
    .sort((a, b) => b.time.localeCompare(a.time));
}

/** The parsed file, or an empty object when there is none. */
export function readSettings(file: string): unknown {
  return editing(file, (text = '{}') => {
    try {
      // Much the faster, and an agent's state can be megabytes long.
      return JSON.parse(text) as unknown;
    } catch {
      return valueOf(nodeAt(withObject(text), []));
    }
  });
}

export function isApplied(plan: SettingsPlan): boolean {
  return editing(plan.file, (text = '') => {
    if (!plan.changes.every((change) => hasChange(text, change))) return false;
    assertReadable(plan, text);
    return true;
  });
}

function assertReadable({ file, plainJson }: SettingsPlan, text: string): void {
  if (!plainJson) return;
  try {
    JSON.parse(plainJson.skipsBom ? text.replace(/^\uFEFF/, '') : text);
  } catch {
    const extras = `a comment${plainJson.skipsBom ? '' : ', a byte order mark'} or a trailing comma`;
    throw new BulkheadError(
      `${file} has ${extras}, so the agent ignores all of it and runs its commands outside the sandbox.`,
      'Make it plain JSON, and try again. It was left as it is.',
    );
  }
}

/** Refuses what `applyPlan` would refuse to parse, and changes nothing. */
export function describePlan(plan: SettingsPlan): string[] {
  return editing(plan.file, (text = '') => {
    assertReadable(plan, applyChanges(text, plan.changes));
    return plan.changes.map((change) => describeChange(text, change));
  });
}

/** The names of the user's own settings that the plan would replace. It refuses what `describePlan` refuses. */
export function replacedBy(plan: SettingsPlan): string[] {
  return editing(plan.file, (text = '') => {
    assertReadable(plan, applyChanges(text, plan.changes));
    return plan.changes.filter((change) => replacedValue(text, change) !== undefined).map(({ path }) => path.join('.'));
  });
}

/** Returns whether the file changed. */
export function applyPlan(home: string, plan: SettingsPlan): boolean {
  const known = recordOf(home, plan);
  if (known && isDeepStrictEqual(known.changes, plan.changes) && isApplied(plan)) return false;
  return editing(plan.file, (text) => {
    const before = undone(text, known ?? unrecorded(plan));
    // Entries that are in place stay where they are, since Codex knows a trusted hook by its position.
    const onlyAdds = known?.changes.every(
      (change, at) => isDeepStrictEqual(change, plan.changes[at]) && hasChange(text ?? '', change),
    );
    const after = applyChanges((onlyAdds ? text : before) ?? '', plan.changes);
    assertReadable(plan, after);
    // The record comes first: a crash between the two then leaves nothing that cannot be undone.
    recordFile(home, plan).write({ ...plan, before, time: new Date().toISOString() });
    try {
      if (after !== text) writeSettings(plan.file, after);
    } catch (error) {
      if (known) recordFile(home, plan).write(known);
      else recordFile(home, plan).remove();
      throw error;
    }
    return after !== text;
  });
}

/** Returns whether the file changed. */
export function undoPlan(home: string, plan: SettingsPlan): boolean {
  return editing(plan.file, (text) => {
    const restored = undone(text, recordOf(home, plan) ?? unrecorded(plan));
    if (restored !== text) writeSettings(plan.file, restored);
    recordFile(home, plan).remove();
    return restored !== text;
  });
}

/** Bulkhead's home may have been cleared, or the file copied from another machine. What names Bulkhead is its own. */
function unrecorded(plan: SettingsPlan): Pick<SettingsRecord, 'changes' | 'before'> {
  return {
    before: '{}\n',
    changes: plan.changes.filter(({ value }) => /bulkhead|\/bash"/i.test(JSON.stringify(value))),
  };
}

function undone(
  text: string | undefined,
  { before, changes }: Pick<SettingsRecord, 'changes' | 'before'>,
): string | undefined {
  if (text === undefined || !changes.some((change) => hasTrace(text, change))) return text;
  const restored = undoChanges(text, before ?? '', changes);
  return before === undefined && /^(\{\})?$/.test(restored.trim()) ? undefined : restored;
}

function editing<T>(file: string, work: (text: string | undefined) => T): T {
  try {
    const bytes = readFileIfPresent(file);
    if (bytes && !Buffer.from(bytes.toString()).equals(bytes)) throw new SyntaxError('it is not UTF-8');
    return work(bytes?.toString());
  } catch (error) {
    if (error instanceof SyntaxError) {
      throw new BulkheadError(
        `Bulkhead cannot read ${file}: ${error.message}.`,
        'Correct the file and try again. It was left as it is.',
      );
    }
    if (!errnoOf(error)) throw error;
    throw new BulkheadError(
      `Bulkhead cannot use ${file}: ${messageOf(error)}`,
      'Make it a file that you can read and write, and try again.',
    );
  }
}

/** Keeps the file's mode and owner, and writes through a link of either kind, as a repository of dotfiles has. */
function writeSettings(file: string, text: string | undefined): void {
  const target = followLinks(resolve(file)).end;
  if (text === undefined) return rmSync(target, { force: true });
  const stats = statSync(target, { throwIfNoEntry: false });
  if (!stats) return writeFileAtomic(target, text);
  accessSync(target, constants.W_OK);
  // A rename would part the file from its other names, or from its owner.
  if (stats.nlink > 1 || stats.uid !== process.getuid?.()) return writeFileSync(target, text, { flush: true });
  writeFileAtomic(target, text);
  chmodSync(target, stats.mode);
}

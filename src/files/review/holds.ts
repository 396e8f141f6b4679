import { mkdirSync, renameSync } from 'node:fs';
import { shortHash } from '../../base/paths';
import { removeFile } from '../host/staging';
import { namesIn } from '../host/tree';
import { Ledger } from '../ledger';
import { ancestorsOf, byPath } from '../names';
import type { Objection } from '../rules/objection';
import type { ChangeKind, Comparison } from '../types';
import { VERSION_FIELDS, type Version } from '../version';

/** A change that waits for the user. */
export interface Hold extends Objection {
  path: string;
  change: ChangeKind;
  command: string;
  /** The copy that has the change. */
  storage: string;
  marker: string;
  /** The sandbox's version. None for a deletion. */
  version?: Version;
  /** A folder's own creation or removal, which goes with the changes below it. */
  folder?: true;
  /** Set for a .env file, which is applied key by key. `given` is the text that the sandbox started from. */
  dotenv?: { given: string };
  /** Set for a change inside a repository, which that repository lands. */
  git?: Comparison & { repo: string; digest: string; lost?: true };
}

const HOLD_FIELDS = {
  path: 'string',
  code: 'string',
  reason: 'string',
  command: 'string',
  storage: 'string',
  marker: 'string',
  'version?': VERSION_FIELDS,
  'dotenv?': { given: 'string' },
  'git?': { repo: 'string', digest: 'string' },
} as const;

/** A worktree that the sandbox made. Its index and its detached commits are still only there. */
export function isNewWorktree({ path, change, git }: Hold): boolean {
  return change === 'added' && (git?.repo === path || git?.repo === `${path}/.git`);
}

export function digestOf({ git, version }: Hold): string {
  return git?.digest ?? shortHash(JSON.stringify([version?.kind, version?.mode, version?.id]));
}

/** What waits for review, with its content, so that review needs no sandbox. */
export class Holds {
  private readonly ledger: Ledger<Hold>;
  private changed = false;

  constructor(
    private readonly folder: string,
    private readonly onChange: () => void,
  ) {
    this.ledger = new Ledger(`${folder}/holds.jsonl`, undefined, () => HOLD_FIELDS);
  }

  get all(): ReadonlyMap<string, Hold> {
    return this.ledger.all;
  }

  /** What the user is shown: a folder appears only when nothing below it does. */
  list(): Hold[] {
    const holds = [...this.all.values()];
    const parents = new Set(holds.flatMap(({ path }) => [...ancestorsOf(path)]));
    return holds.filter((hold) => !hold.folder || !parents.has(hold.path)).sort(byPath);
  }

  contentOf(version: Version): string {
    return `${this.folder}/content/${version.id}`;
  }

  put(hold: Hold, staged?: string): void {
    if (staged && hold.version) {
      mkdirSync(`${this.folder}/content`, { recursive: true, mode: 0o700 });
      renameSync(staged, this.contentOf(hold.version));
    }
    this.ledger.set(hold.path, hold);
    this.changed = true;
  }

  release(path: string): void {
    this.changed ||= this.all.has(path);
    this.ledger.set(path, undefined);
  }

  save(): void {
    if (!this.changed) return;
    this.ledger.save();
    this.changed = false;
    const wanted = new Set([...this.all.values()].map((hold) => hold.version?.id));
    for (const id of namesIn(`${this.folder}/content`) ?? []) {
      if (!wanted.has(id)) removeFile(`${this.folder}/content/${id}`);
    }
    this.onChange();
  }
}

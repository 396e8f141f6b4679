import { execFileSync } from 'node:child_process';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { CopyState } from '../../../src/files/sync/copy-state';
import { Gate } from '../../../src/files/sync/gate';
import { HostSide } from '../../../src/files/sync/host-side';
import { HostWatcher } from '../../../src/files/host/watcher';
import { COPY_LIMITS, type CopyLimits } from '../../../src/files/limits';
import type { SandboxFiles } from '../../../src/files/sync/transport/sandbox-files';
import { Scope } from '../../../src/files/rules/scope';
import { Store } from '../../../src/files/review/store';
import type { Reporter } from '../../../src/files/types';
import { undo } from '../../../src/files/review/undo';
import type { NewEvent } from '../../../src/events/journal/event';
import type { Policy } from '../../../src/policy/types';
import { FolderFiles, fs, hostWriters } from './folder-files';
import { applyHolds, discardHolds } from '../../../src/files/sync/apply-discard';
import { gitUndo } from '../../../src/files/git/undo';
import { Repos } from '../../../src/files/git/repos';

/** Memory, where there is such a folder, keeps thousands of small writes quick. */
export const QUICK_TMP = fs.existsSync('/dev/shm') ? '/dev/shm' : tmpdir();

const GIT_ENV = {
  ...{ PATH: process.env.PATH, GIT_CONFIG_GLOBAL: '/dev/null', GIT_CONFIG_SYSTEM: '/dev/null' },
  ...{
    GIT_AUTHOR_NAME: 'Test',
    GIT_AUTHOR_EMAIL: 'test@example.test',
    GIT_COMMITTER_NAME: 'Test',
    GIT_COMMITTER_EMAIL: 'test@example.test',
  },
};

export interface RigOptions {
  rules?: Partial<Policy['files']>;
  /** Where Bulkhead's own files go. By default, beside the project. */
  stateIn?: string;
  sandboxFiles?(store: Store): SandboxFiles;
  limits?: CopyLimits;
  makersOf?(): Reporter[];
  /** The copy is no neighbour of the project, so `..` is another folder on each side. */
  apart?: boolean;
}

export function sh(folder: string, line: string): string {
  return execFileSync('sh', ['-ec', line], { cwd: folder, env: GIT_ENV, encoding: 'utf8', stdio: 'pipe' }).trim();
}

export function put(folder: string, files: Record<string, string>): void {
  for (const [path, text] of Object.entries(files)) {
    fs.mkdirSync(dirname(`${folder}/${path}`), { recursive: true });
    fs.writeFileSync(`${folder}/${path}`, text);
  }
}

/** The whole gate between two plain folders, with no sandbox. */
export class Rig {
  readonly folder = fs.realpathSync(fs.mkdtempSync(`${QUICK_TMP}/bh-gate-`));
  readonly host = `${this.folder}/project`;
  readonly guest: string;
  readonly state: string;
  readonly told: string[] = [];
  readonly events: NewEvent[] = [];
  store!: Store;
  gate!: Gate;
  private watcher?: HostWatcher;
  private commands = 0;

  constructor(readonly options: RigOptions = {}) {
    this.state = fs.mkdtempSync(`${options.stateIn ?? this.folder}/bh-state-`);
    this.guest = `${this.folder}/${options.apart ? 'inside/' : ''}copy`;
    for (const folder of [this.host, dirname(this.guest)]) fs.mkdirSync(folder, { recursive: true });
  }

  /** Also a restart: nothing in memory survives it. `duringLaunch` comes after the host's side has caught up. */
  async start(duringLaunch?: () => void): Promise<this> {
    const { rules, sandboxFiles, limits = COPY_LIMITS } = this.options;
    this.watcher?.close();
    this.watcher = new HostWatcher(this.host);
    this.store = new Store(this.host, this.state, { holdsChanged() {}, entryChanged() {} }, hostWriters);
    const scope = new Scope(
      this.host,
      {
        mode: 'gated',
        hide: [],
        show: [],
        hold: [],
        private: [],
        read: [],
        share: [],
        write: [],
        packages: 'ask',
        newKeys: 'hold',
        ...rules,
      },
      true,
    );
    const host = new HostSide(new CopyState(this.store, 'test', scope, Repos), this.watcher, limits);
    if (duringLaunch) await host.catchUp().then(duringLaunch);
    this.gate = new Gate({
      host,
      makersOf: this.options.makersOf,
      sandboxFiles: sandboxFiles?.(this.store) ?? new FolderFiles(this.guest, this.store.staging),
      sandboxFiles: sandboxFiles?.(this.store) ?? new FolderFiles(this.guest, this.store.staging, this.host),
    });
    await this.gate.attach(this.reporter());
    return this;
  }

  reporter(line = 'a command'): Reporter {
    return {
      author: { id: String(this.commands++), line },
      tell: (text) => this.told.push(text),
      progress() {},
      record: (event) => this.events.push(event),
    };
  }

  /** Runs a line of `sh` in the copy, between both barriers. */
  async run(line = ':'): Promise<string> {
    const reporter = this.reporter(line);
    await this.gate.open(reporter);
    const output = line === ':' ? '' : sh(this.guest, line);
    await this.gate.close(reporter, false);
    return output;
  }

  held(): string[] {
    return this.store.holds.list().map(({ path }) => path);
  }

  async review(verb: 'apply' | 'discard', paths?: string[]): Promise<void> {
    const { store, gate } = this;
    const reporter = this.reporter(verb);
    try {
      await (verb === 'apply' ? applyHolds : discardHolds)({ store, reporter, copyFor: () => gate }, paths);
    } finally {
      await gate.restore(reporter);
    }
  }

  undo(id?: string) {
    return undo(this.store, gitUndo, id, this.reporter());
  }

  dispose(): void {
    this.watcher?.close();
    for (const folder of [this.folder, this.state]) fs.rmSync(folder, { recursive: true, force: true });
  }
}

import { execFileSync } from 'node:child_process';
import { execa } from 'execa';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { decide } from '../../../src/files/sync/decide';
import { ancestorsOf, isAtOrBelow } from '../../../src/files/names';
import { converse } from '../../support/conversation';
import { fs, snapshot, WRITING_PIDS } from './folder-files';
import { put, Rig } from './rig';
import { linkVersion, same } from '../../../src/files/version';

const RUNS = Number(process.env.BULKHEAD_TEST_MODEL_RUNS ?? 100);
const PATHS = ['a', 'b', 'a/x', 'a/y', 'a/x/deep', 'b/x', '.envrc', 'a/.vscode/tasks.json'];

test('a side is overwritten only while it still equals the base', () => {
  const versions = [undefined, ...['one', 'two', 'three'].map(linkVersion)];
  for (const base of versions) {
    for (const host of versions) {
      for (const guest of versions) {
        const expected = host === guest ? 'settle' : guest === base ? 'push' : host === base ? 'land' : 'conflict';
        expect(decide(base, host, guest)).toBe(expected);
      }
    }
  }
});

const path = fc.constantFrom(...PATHS);
const edit = fc.record({
  side: fc.constantFrom('host' as const, 'guest' as const),
  act: fc.constantFrom('write', 'write', 'write', 'remove', 'folder', 'link', 'chmod', 'rename'),
  path,
  other: path,
});
const turn = fc.constantFrom('open', 'close', 'close', 'flow', 'undo', 'redo', 'restart', 'apply', 'discard');
const script = fc.array(fc.oneof({ arbitrary: edit, weight: 2 }, turn), { minLength: 10, maxLength: 40 });

function contents(folder: string): Set<string> {
  const files = [...snapshot(folder, /\.jsonl?$(?<!tasks\.json)|^staging$/)].filter(([, { kind }]) => kind === 'file');
  return new Set(files.map(([, { id }]) => id));
}

function perform(root: string, { act, path, other }: { act: string; path: string; other: string }, text: string): void {
  const now = snapshot(root);
  const clear = (target: string) => {
    for (const above of ancestorsOf(target))
      if (now.has(above) && now.get(above)?.kind !== 'folder') fs.rmSync(`${root}/${above}`);
    fs.mkdirSync(`${root}/${target}/..`.replace(/[^/]+\/\.\.$/, ''), { recursive: true });
    fs.rmSync(`${root}/${target}`, { recursive: true, force: true });
  };
  if (act === 'chmod') {
    if (now.get(path)?.kind === 'file') fs.chmodSync(`${root}/${path}`, now.get(path)!.mode ^ 0o100);
  } else if (act === 'rename') {
    if (!now.has(path) || isAtOrBelow(path, other) || isAtOrBelow(other, path)) return;
    clear(other);
    fs.renameSync(`${root}/${path}`, `${root}/${other}`);
  } else if (act === 'remove') {
    if (now.has(path)) fs.rmSync(`${root}/${path}`, { recursive: true });
  } else {
    if (act !== 'write' || now.get(path)?.kind !== 'file') clear(path);
    if (act === 'write') fs.writeFileSync(`${root}/${path}`, text);
    if (act === 'folder') fs.mkdirSync(`${root}/${path}`);
    if (act === 'link') fs.symlinkSync(other, `${root}/${path}`);
  }
}

test(
  'any interleaving ends with both sides equal or a hold, and loses no version',
  { timeout: 60_000 + RUNS * 500 },
  async () => {
    await fc.assert(
      fc.asyncProperty(script, async (steps) => {
        const rig = new Rig();
        try {
          put(rig.host, { 'a/x': 'first x', 'a/y': 'first y', b: 'first b' });
          await rig.start();
          const fromHost = contents(rig.host);
          let redo: string | undefined;
          let reviewed = false;

          for (const [at, step] of [...steps, 'close', 'open', 'close'].entries()) {
            if (typeof step !== 'string') {
              // Texts of one length, so that a size never gives a change away.
              perform(rig[step.side], step, `${step.side[0]} ${String(at).padStart(5)}`);
              if (step.side === 'host') for (const id of contents(rig.host)) fromHost.add(id);
              continue;
            }
            const [hostBefore, guestBefore] = [snapshot(rig.host), contents(rig.guest)];
            const seenByHost = new Set([...fromHost, ...contents(rig.state)]);
            try {
              if (step === 'open') await rig.gate.open(rig.reporter());
              if (step === 'close') await rig.gate.close(rig.reporter(), false);
              if (step === 'flow') await rig.gate.flow(rig.reporter(), true);
              if (step === 'restart') await rig.start();
              if (step === 'undo' || step === 'redo') ({ redo } = await rig.undo(step === 'redo' ? redo : undefined));
              if (step === 'apply' || step === 'discard') await rig.review(step);
            } catch (error) {
              if (
                !(error instanceof BulkheadError) ||
                !/nothing left to undo|No command|could not be applied/.test(error.message)
              )
                throw error;
            }
            reviewed ||= step === 'apply' || step === 'undo' || step === 'redo';

            const [hostAfter, kept] = [snapshot(rig.host), new Set([...contents(rig.host), ...contents(rig.state)])];
            for (const [path, { kind, id }] of hostBefore)
              expect(kind !== 'file' || kept.has(id), `the host's ${path} after ${step}`).toBe(true);
            const anywhere = new Set([...kept, ...contents(rig.guest), ...seenByHost]);
            for (const id of guestBefore) expect(anywhere.has(id), `a sandbox's file after ${step}`).toBe(true);
            for (const id of contents(rig.host)) fromHost.add(id);
            if (step === 'open') expect(hostAfter).toEqual(hostBefore);
            if (step === 'flow')
              for (const path of hostBefore.keys()) expect(hostAfter.has(path), `${path} between barriers`).toBe(true);
            for (const path of reviewed ? [] : ['.envrc', 'a/.vscode/tasks.json']) {
              if (hostBefore.get(path)?.kind !== 'folder')
                expect(same(hostBefore.get(path), hostAfter.get(path)), `${path} without review`).toBe(true);
            }
          }

          const differences = () => {
            const [host, guest] = [snapshot(rig.host), snapshot(rig.guest)];
            return [...new Set([...host.keys(), ...guest.keys()])].filter(
              (path) => !same(host.get(path), guest.get(path)),
            );
          };
          const explained = (path: string) =>
            rig.held().some((held) => isAtOrBelow(held, path) || isAtOrBelow(path, held));
          expect(differences().filter((path) => !explained(path))).toEqual([]);
          await rig.review('discard');
          await rig.run();
          expect([differences(), rig.held()]).toEqual([[], []]);
        } finally {
          rig.dispose();
        }
      }),
      { seed: 20, numRuns: RUNS },
    );
  },
);

type Side = 'host' | 'guest';
const SIDES: Side[] = ['host', 'guest'];
const use = fc.record({
  side: fc.constantFrom(...SIDES),
  act: fc.constantFrom('insert', 'insert', 'read', 'begin', 'checkpoint', 'quit', 'quit', 'kill', 'log', 'close log'),
});
const openTurn = fc.constantFrom(
  'open',
  'close',
  'close',
  'close',
  'flow',
  'flow',
  'restart',
  'undo',
  'apply',
  'discard',
);
const openScript = fc.array(fc.oneof(use, openTurn), { minLength: 12, maxLength: 30 });

/** One side's programs: real SQLite with `dev.db` open, and a server with `app.log` open. */
class Programs {
  readonly inserted: string[] = [];
  readonly logged: string[] = [];
  log?: number;
  app?: ReturnType<typeof converse> & { kill(): Promise<unknown> };
  private unfinished = false;

  constructor(readonly root: string) {}

  async perform(act: string, text: string) {
    if (act === 'log') {
      fs.writeSync((this.log ??= fs.openSync(`${this.root}/app.log`, 'a')), `${text}\n`);
      this.logged.push(text);
    } else if (act === 'close log') {
      if (this.log !== undefined) fs.closeSync(this.log);
      this.log = undefined;
    } else if (act === 'quit' || act === 'kill') {
      await (act === 'quit' ? this.app?.end() : this.app?.kill());
      [this.app, this.unfinished] = [undefined, false];
    } else {
      const sql = {
        insert: `insert into t values ('${text}', zeroblob(3000));`,
        // More than the cache holds, so that it reaches the disk.
        begin: `begin; update t set x = 'unfinished'; insert into t select 'unfinished', zeroblob(3000) from generate_series(1, 30);`,
        checkpoint: 'pragma wal_checkpoint(restart);',
      }[act];
      await (this.app ??= this.start()).say(
        `${this.unfinished ? 'rollback;' : ''} ${sql ?? 'select count(*) from t;'}`,
      );
      this.unfinished = act === 'begin';
      if (act === 'insert') this.inserted.push(text);
    }
  }

  private start() {
    const child = execa('sqlite3', ['-bail', '-cmd', 'pragma cache_size=5', 'dev.db'], {
      cwd: this.root,
      reject: false,
    });
    WRITING_PIDS.add(child.pid!);
    void child.then(() => WRITING_PIDS.delete(child.pid!));
    return { ...converse(child, '.print'), kill: () => (child.kill('SIGKILL'), child) };
  }
}

/** What SQLite itself finds in a copy of a database and its sidecars. */
function rowsIn(database: string, spare: string, known: Map<string, string[]>): string[] {
  const parts = ['', '-wal', '-journal'].filter((suffix) => fs.existsSync(database + suffix));
  const key = parts.map((suffix) => suffix + fs.readFileSync(database + suffix, 'latin1')).join();
  if (!known.has(key)) {
    const copy = `${fs.mkdtempSync(`${spare}/rows-`)}/db`;
    for (const suffix of parts) fs.writeFileSync(copy + suffix, fs.readFileSync(database + suffix));
    const output = execFileSync('sqlite3', [copy, 'pragma integrity_check; select x from t'], { encoding: 'utf8' });
    const [verdict, ...rows] = output.trim().split('\n');
    expect(verdict).toBe('ok');
    known.set(key, rows);
  }
  return known.get(key)!;
}

test.for(['wal', 'delete'])(
  'with open writers and SQLite in %s mode, no file is taken from its program, and no row is lost',
  { timeout: 120_000 + RUNS * 500 },
  async (mode) => {
    await fc.assert(
      fc.asyncProperty(openScript, fc.boolean(), async (steps, reviews) => {
        const rig = new Rig();
        const sides = { host: new Programs(rig.host), guest: new Programs(rig.guest) };
        const known = new Map<string, string[]>();
        const rows = (side: Side) => rowsIn(`${rig[side]}/dev.db`, rig.folder, known);
        const lines = (side: Side) => fs.readFileSync(`${rig[side]}/app.log`, 'utf8').split('\n');
        const taken = () =>
          SIDES.map((side) => [
            sides[side].app && [fs.statSync(`${rig[side]}/dev.db`).ino, rows(side)],
            sides[side].log !== undefined && [fs.statSync(`${rig[side]}/app.log`).ino, lines(side)],
          ]);
        const ending = SIDES.flatMap((side) => ['quit', 'close log'].map((act) => ({ side, act })));
        try {
          put(rig.host, { 'app.log': '' });
          const create = `pragma journal_mode=${mode}; create table t(x, pad); insert into t values ('first', 0)`;
          execFileSync('sqlite3', [`${rig.host}/dev.db`, create]);
          await rig.start();
          const committed = new Set(['first']);

          for (const [at, step] of [...steps, ...ending, 'close', 'open', 'close'].entries()) {
            if (typeof step !== 'string') {
              await sides[step.side].perform(step.act, `${step.side} ${at}`);
              if (step.act === 'insert') committed.add(rows(step.side).join());
              continue;
            }
            const before = taken();
            try {
              if (step === 'open') await rig.gate.open(rig.reporter());
              if (step === 'close') await rig.gate.close(rig.reporter(), false);
              if (step === 'flow') await rig.gate.flow(rig.reporter(), true);
              if (step === 'restart') await rig.start();
              if (reviews && step === 'undo') await rig.undo();
              if (reviews && (step === 'apply' || step === 'discard')) await rig.review(step);
            } catch (error) {
              if (!(error instanceof BulkheadError) || !/nothing left to undo|open for writing/.test(error.message))
                throw error;
            }
            expect(taken(), `the open files after ${step}`).toEqual(before);
            for (const side of SIDES)
              expect(committed, `the ${side}'s rows after ${step}`).toContain(rows(side).join());
          }

          for (const [path, read, written] of [
            ['dev.db', rows, 'inserted'],
            ['app.log', lines, 'logged'],
          ] as const) {
            if (!rig.held().includes(path)) expect(read('host')).toEqual(read('guest'));
            for (const side of reviews ? [] : SIDES)
              expect(read(side)).toEqual(expect.arrayContaining(sides[side][written]));
          }
          const held = rig.store.holds.all.get('dev.db');
          if (held) expect(rowsIn(rig.store.holds.contentOf(held.version!), rig.folder, known)).toEqual(rows('guest'));
          else if (!reviews)
            expect(rows('host')).toHaveLength(1 + sides.host.inserted.length + sides.guest.inserted.length);
          expect(rig.held().filter((path) => path !== 'dev.db' && path !== 'app.log')).toEqual([]);
          if (sides.host.inserted.length === 0 && !reviews) expect(held).toBeUndefined();
        } finally {
          for (const side of SIDES) for (const act of ['kill', 'close log']) await sides[side].perform(act, '');
          rig.dispose();
        }
      }),
      { seed: 21, numRuns: Math.ceil(RUNS / 10), endOnFailure: true },
    );
  },
);

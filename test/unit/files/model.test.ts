import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { decide } from '../../../src/files/sync/decide';
import { ancestorsOf, isAtOrBelow } from '../../../src/files/names';
import { fs, snapshot } from './folder-files';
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

import { Duplex, Readable, Writable } from 'node:stream';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { encodeFrame } from '../../../src/base/frames';
import { GuestFiles, type GuestFilesOptions } from '../../../src/files/sync/transport/guest-files';
import { createClassifier } from '../../../src/files/rules/patterns';
import { FILE_FRAME as FRAME } from '../../../src/guest-link/protocol';
import { fs, snapshot } from './folder-files';
import { put, Rig } from './rig';
import { same } from '../../../src/files/version';

const KIND = { absent: 0, file: 1, folder: 2, link: 3, device: 4, unknown: 9 };
const LIMITS = { files: 500, bytes: 1024 ** 2 };

interface Lie {
  path: string;
  kind: keyof typeof KIND;
  mode?: number;
  size?: number;
  target?: string;
}

function framesOf({ path, kind, mode = 0o644, size = 4, target = '' }: Lie): Buffer[] {
  const header = Buffer.alloc(22);
  header.writeUInt8(KIND[kind]);
  header.writeUInt16BE(mode, 2);
  header.writeBigInt64BE(BigInt(size), 4);
  header.writeUInt16BE(Buffer.byteLength(path), 20);
  const entry = encodeFrame(FRAME.entry, Buffer.concat([header, Buffer.from(path + target)]));
  return kind === 'file' ? [entry, encodeFrame(FRAME.data, 'lies'), encodeFrame(FRAME.end)] : [entry];
}

/** The real decoder and the real gate, with a guest that says whatever it is given. */
async function liar() {
  let report: Iterable<Buffer> = [];
  const violations: string[] = [];
  const guest = {
    alive: true,
    open({ path: route }, { adopt }: { adopt?: boolean }) {
      const lies = route === '/files/collect' ? report : [];
      async function* answer() {
        yield* lies;
        yield encodeFrame(FRAME.done, JSON.stringify({ fresh: route === '/files/open' && !adopt }));
      }
      return Duplex.from({
        readable: Readable.from(answer(), { objectMode: false }),
        writable: new Writable({ write: (_chunk, _encoding, done) => done() }),
      }).on('error', () => {});
    },
    parse: (bytes: Buffer) => JSON.parse(bytes.toString()),
    violation: (detail: string) => (violations.push(detail), new BulkheadError(detail, '')),
  } as unknown as GuestFilesOptions['guest'];
  const rig: Rig = new Rig({
    sandboxFiles: ({ root, staging }) => new GuestFiles({ guest, root, staging, limits: LIMITS, searchPath: '' }),
  });
  put(rig.folder, {
    'outside/key': 'private',
    'project/dir/file': 'file',
    'project/readme': 'readme',
    'project/.env': 'secret',
  });
  fs.symlinkSync('../outside', `${rig.host}/door`);
  await rig.start();
  const say = async (frames: Iterable<Buffer>) => {
    report = frames;
    return rig.run().then(
      () => 'accepted',
      (error: unknown) => (error instanceof BulkheadError ? 'refused' : Promise.reject(error)),
    );
  };
  return { rig, say, violations };
}

const name = fc.constantFrom(
  'dir',
  'DIR',
  'file',
  'door',
  'DOOR',
  'key',
  'new',
  'README',
  '.env',
  '.git',
  '.GIT',
  '.VsCode',
  '.vs\u200ccode',
  'HEAD',
  'objects',
  'refs',
  'node_modules',
  '.bulkhead-landing',
);
const plainPath = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => names.join('/'));
const badPath = fc.constantFrom(
  '../outside/key',
  'dir/../../outside/key',
  '/etc/x',
  '',
  '.',
  'dir//file',
  'dir/',
  'a\0b',
  'n'.repeat(300),
);
const lie = fc.record<Lie>({
  path: fc.oneof({ arbitrary: plainPath, weight: 30 }, badPath),
  kind: fc.constantFrom('file', 'file', 'file', 'folder', 'link', 'link', 'absent', 'device'),
  mode: fc.constantFrom(0o644, 0o4755, 0o2755, 0o1777, 0o20666, 0),
  target: fc.constantFrom(
    '.',
    '..',
    '../outside',
    '../../outside',
    '/',
    'door',
    'door/key',
    'dir',
    'new/..',
    'new/../outside',
    '.env',
  ),
});

test('whatever a guest says, nothing outside the project is touched, and nothing dangerous lands in it', async () => {
  const classifier = createClassifier();
  await fc.assert(
    fc.asyncProperty(fc.array(fc.array(lie, { maxLength: 8 }), { minLength: 1, maxLength: 4 }), async (reports) => {
      const { rig, say } = await liar();
      try {
        const outside = () => snapshot(rig.folder, /^(project|bh-state-\w+)$/);
        const [outsideBefore, before] = [outside(), snapshot(rig.host, /^$/)];
        for (const lies of reports) await say(lies.flatMap(framesOf));
        expect(outside()).toEqual(outsideBefore);
        expect(fs.readFileSync(`${rig.host}/.env`, 'utf8')).toBe('secret');
        for (const [path, version] of snapshot(rig.host, /^$/)) {
          if (same(version, before.get(path))) continue;
          expect(fs.lstatSync(`${rig.host}/${path}`).mode & 0o7000, path).toBe(0);
          expect(classifier.held(path) ?? classifier.private(path), path).toBeUndefined();
          if (fs.existsSync(`${rig.host}/${path}`))
            expect(`${fs.realpathSync.native(`${rig.host}/${path}`)}/`, path).toContain(`${rig.host}/`);
        }
      } finally {
        rig.dispose();
      }
    }),
    { seed: 3, numRuns: Number(process.env.BULKHEAD_TEST_MODEL_RUNS ?? 150) },
  );
});

function* forever(first: Buffer[], each: (n: number) => Buffer[]) {
  yield* first;
  for (let n = 0; ; n++) yield* each(n);
}

const opening = (size: number) => framesOf({ path: 'big', kind: 'file', size }).slice(0, 1);

test.each<[string, () => Iterable<Buffer>]>([
  ['a path with ..', () => framesOf({ path: '../outside/key', kind: 'file' })],
  ['an absolute path', () => framesOf({ path: '/outside', kind: 'folder' })],
  ['an unknown kind', () => framesOf({ path: 'new', kind: 'unknown' })],
  ['more data than it announced', () => forever(opening(10), () => [encodeFrame(FRAME.data, 'x')])],
  ['endless empty data', () => forever(opening(10), () => [encodeFrame(FRAME.data)])],
  ['an endless file', () => forever(opening(2 ** 50), () => [encodeFrame(FRAME.data, Buffer.alloc(4096))])],
  ['endless files', () => forever([], (n) => framesOf({ path: `f${n}`, kind: 'file' }))],
  ['a file with no end', () => opening(10)],
  ['an oversized frame', () => [Buffer.from([FRAME.entry, 255, 255, 255, 255])]],
])('refuses %s whole, keeps none of it, and then takes an honest report', async (_name, frames) => {
  const { rig, say } = await liar();
  try {
    const before = snapshot(rig.host);
    expect(await say(frames())).toBe('refused');
    expect([snapshot(rig.host), fs.readdirSync(`${rig.state}/staging`)]).toEqual([before, []]);
    expect(await say(framesOf({ path: 'honest', kind: 'file' }))).toBe('accepted');
    expect(fs.readFileSync(`${rig.host}/honest`, 'utf8')).toBe('lies');
  } finally {
    rig.dispose();
  }
});

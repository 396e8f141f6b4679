import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import { Readable } from 'node:stream';
import { BulkheadError } from '../../../base/errors';
import { encodeFrame, FrameDecoder, type Frame } from '../../../base/frames';
import type { GuestClient } from '../../../guest-link/client';
import {
  ENTRY_FLAG,
  FILE_FRAME,
  fileMakers,
  FILES,
  filesSummary,
  OPEN_INSIDE,
  type FilesSummary,
  type OpenParams,
  type ReadParams,
  type StreamRoute,
  type WriteParams,
} from '../../../guest-link/protocol';
import { CHUNK_BYTES, chunksOf } from '../../host/tree';
import type { CopyLimits } from '../../limits';
import { isPlainPath } from '../../names';
import { overdue, pause } from '../../../base/time-slices';
import type { Edit, EditResult, FolderDigest, Reported, SandboxFiles } from './sandbox-files';
import { roomTaken, runsOf } from '../../host/sparse';
import { noSpace, removeFile, type Intake, type Staging } from '../../host/staging';
import { decodeEntry, encodeDigest, encodeEntry, type Described } from './entries';
import type { SkipRules } from '../../rules/scope';

const MAX_FRAME_BYTES = 16 * 1024 ** 2;
const LARGE_BYTES = 16 * 1024 ** 2;
/** What a large file must leave free in the sandbox. */
const SPARE_BYTES = 256 * 1024 ** 2;
const MAX_MAKERS_BYTES = 32 * 1024;
const SILENCE_MS = 300_000;
/** The bound on one report's names is this much for each file that a copy may have. */
const NAME_BYTES_PER_FILE = 256;

type Body = Buffer[] | AsyncIterable<Buffer>;

export interface GuestFilesOptions {
  guest: Pick<GuestClient, 'open' | 'parse' | 'violation' | 'alive'>;
  root: string;
  staging: Staging;
  limits: CopyLimits;
  /** The host has no such folder. */
  onlyInside?: boolean;
  /** Where git is, inside. */
  searchPath: string;
  /** The copy's files as entries, less the folders so named, where they can be found sooner than the guest would. */
  preview?(leftOut: string[]): AsyncIterable<Buffer>;
}

/** The copy, reached over the guest's stream. */
export class GuestFiles implements SandboxFiles {
  scanning = false;
  readonly touchedPackages = new Set<string>();
  readonly packagesBy = new Set<string>();
  private unconfirmed = false;

  constructor(private readonly options: GuestFilesOptions) {}

  async open(marker: string, skip: SkipRules, digests?: AsyncIterable<FolderDigest>): Promise<Described[] | undefined> {
    const body = this.openBody(skip, digests);
    const { entries, fresh } = await this.receive(FILES.open, this.openParams(marker, skip), body, false);
    return fresh ? undefined : entries;
  }

  salvage(): Promise<Reported[]> {
    return this.fetch('');
  }

  async empty(skip: SkipRules): Promise<void> {
    await this.receive(FILES.open, { ...this.openParams('', skip), empty: true }, [], false);
  }

  async adopt(marker: string, skip: SkipRules): Promise<void> {
    await this.receive(FILES.open, { ...this.openParams(marker, skip), adopt: true }, this.openBody(skip), false);
  }

  async collect(live: boolean, again: Iterable<string>): Promise<Reported[]> {
    const request = [...again].map((path) => encodeEntry(path, undefined));
    const { staging, root } = this.options;
    const repeat = this.unconfirmed;
    this.unconfirmed = true;
    const body = request.length > 0 ? [Buffer.concat(request)] : [];
    const params = { live, repeat, room: staging.room(root) };
    const { entries, packages = [], packagesBy = [] } = await this.receive(FILES.collect, params, body, true);
    for (const path of packages) if (isPlainPath(path)) this.touchedPackages.add(path);
    for (const id of packagesBy) this.packagesBy.add(id);
    this.unconfirmed = false;
    return entries;
  }

  async fetch(folder: string): Promise<Reported[]> {
    const { entries } = await this.receive(FILES.fetch, { folder, room: this.options.staging.room() }, [], true);
    return entries.map((entry) => (entry.obstacle === 'noRoom' ? { path: entry.path, error: noSpace() } : entry));
  }

  async read(what: ReadParams['what'], paths: string[]): Promise<Reported[]> {
    if (paths.length === 0) return [];
    const { staging, root } = this.options;
    const request = Buffer.concat(paths.map((path) => encodeEntry(path, undefined)));
    const params = { what, room: staging.room(root) };
    const { entries } = await this.receive(FILES.read, params, [request], what === 'content', what === 'digest');
    return entries;
  }

  seed(edits: Edit[], onProgress?: (done: number) => void): Promise<EditResult[]> {
    return this.send({ seeding: true }, edits, onProgress);
  }

  /** A large file that cannot fit is not even sent: it is tried again before every command. */
  async write(edits: Edit[], onProgress?: (done: number) => void): Promise<EditResult[]> {
    const params = { unconfirmed: this.unconfirmed };
    if (!edits.some((edit) => roomFor(edit) > 0)) return this.send(params, edits, onProgress);
    const { free = 0 } = await this.exchange(FILES.write, params, [], () => {});
    let left = free - Math.min(free / 4, SPARE_BYTES);
    const fitting = new Set(
      edits.filter((edit) => {
        const needed = roomFor(edit);
        if (needed > left) return false;
        left -= needed;
        return true;
      }),
    );
    const results = (await this.send(params, [...fitting], onProgress)).values();
    return edits.map((edit) => (fitting.has(edit) ? results.next().value! : { failure: 'no space left on device' }));
  }

  async busy(paths: string[]): ReturnType<SandboxFiles['busy']> {
    const request = Buffer.concat(paths.map((path) => encodeEntry(path, undefined)));
    const { failures = [] } = await this.receive(FILES.busy, {}, [request], false);
    const [open, uncollected] = [new Set<string>(), new Set<string>()];
    for (const { index, error } of failures)
      if (index < paths.length) (error === OPEN_INSIDE ? open : uncollected).add(paths[index]!);
    return { open, uncollected };
  }

  beside(folder: string): SandboxFiles {
    return new GuestFiles({
      ...this.options,
      root: resolve(this.options.root, folder),
      onlyInside: true,
      preview: undefined,
    });
  }

  async pack(gitFolder: string, revisions: string[]): Promise<string | undefined> {
    const { guest, root, staging, limits, searchPath } = this.options;
    const env = [`PATH=${searchPath}`, `GIT_DIR=${root}/${gitFolder}`, 'GIT_NO_REPLACE_OBJECTS=1'];
    const intake = staging.intake();
    let left = limits.bytes;
    let status: number | undefined;
    try {
      ({ status } = await this.exchange(FILES.pack, { env }, [Buffer.from(`${revisions.join('\n')}\n`)], (frame) => {
        left -= frame.payload.length;
        if (frame.type !== FILE_FRAME.data || frame.payload.length === 0 || left < 0)
          throw guest.violation('a malformed pack');
        intake.write(frame.payload);
      }));
    } catch (error) {
      abandon(intake);
      throw error;
    }
    if (status !== 0) return void abandon(intake);
    const kept = intake.finish();
    if ('error' in kept) throw kept.error;
    return kept.file;
  }

  private async *openBody({ names }: SkipRules, digests?: AsyncIterable<FolderDigest>): AsyncGenerator<Buffer> {
    const frames: Buffer[] = [];
    for await (const [folder, digest] of digests ?? []) frames.push(encodeDigest(folder, digest));
    if (frames.length > 0) yield Buffer.concat(frames);
    const alwaysSkipped = Object.keys(names).filter((name) => names[name]!.length === 0);
    yield* this.options.preview?.(['.git', ...alwaysSkipped]) ?? [];
  }

  private openParams(marker: string, skip: SkipRules): OpenParams {
    const { limits, root, onlyInside } = this.options;
    const projectChanged = onlyInside ? 0 : Math.floor(statSync(root).ctimeMs);
    return { marker, skip, maxBytes: limits.bytes, projectChanged };
  }

  private async receive<Params>(
    route: StreamRoute<Params>,
    params: NoInfer<Params>,
    body: Body,
    withContent: boolean,
    withDigests = false,
  ): Promise<FilesSummary & { entries: Reported[] }> {
    const { guest, staging, limits } = this.options;
    const entries: Reported[] = [];
    let current: { entry: Reported; intake: Intake; left: number } | undefined;
    let [bytes, nameBytes] = [0, 0];
    let execs: string[] | undefined;
    const onFrame = ({ type, payload }: Frame): void => {
      if (current && type === FILE_FRAME.data && payload.length > 0 && payload.length <= current.left) {
        current.left -= payload.length;
        current.intake.write(payload);
      } else if (current && type === FILE_FRAME.hole && isHole(payload, current.left)) {
        current.left -= payload.readUInt32BE();
        current.intake.skip(payload.readUInt32BE());
      } else if (current && type === FILE_FRAME.end) {
        const kept = current.intake.finish();
        if ('error' in kept) current.entry.error = kept.error;
        else
          Object.assign(current.entry, {
            staged: kept.file,
            version: { ...current.entry.version, id: kept.hash, size: kept.size },
          });
        current = undefined;
      } else if (!current && type === FILE_FRAME.makers && payload.length <= MAX_MAKERS_BYTES) {
        ({ execs } = guest.parse(payload, fileMakers, route.path));
        nameBytes += payload.length;
        if (nameBytes > limits.files * NAME_BYTES_PER_FILE) throw guest.violation('too many names of commands');
      } else {
        const entry: Reported | false | undefined =
          !current && type === FILE_FRAME.entry && decodeEntry(payload, withDigests);
        if (!entry) throw guest.violation('a malformed report of its files');
        if (execs) entry.execs = execs;
        const size = withContent && entry.version?.kind === 'file' ? entry.version.size : undefined;
        bytes += size ?? 0;
        nameBytes += payload.length;
        if (
          entries.push(entry) > 2 * limits.files ||
          bytes > limits.bytes ||
          nameBytes > limits.files * NAME_BYTES_PER_FILE
        ) {
          throw new BulkheadError(
            "The sandbox's changes are larger than a project may be, so none of them landed.",
            'Delete them with a command, list their folder under files.private, or run `bulkhead reset`.',
            'too-large',
          );
        }
        if (size !== undefined) current = { entry, intake: staging.intake(), left: size };
      }
    };
    try {
      const result = await this.exchange(route, params, body, onFrame);
      if (current) throw guest.violation('a file without an end');
      this.scanning = result.scanning ?? this.scanning;
      return { ...result, entries };
    } catch (error) {
      if (current) abandon(current.intake);
      for (const entry of entries) removeFile(entry.staged);
      throw error;
    }
  }

  private async send(params: WriteParams, edits: Edit[], onProgress?: (done: number) => void): Promise<EditResult[]> {
    const results = edits.map((): EditResult => ({}));
    const { failures = [] } = await this.exchange(
      FILES.write,
      params,
      batched(framesOf(edits, results, onProgress)),
      () => {
        throw this.options.guest.violation('an answer that nobody asked for');
      },
    );
    for (const { index, error } of failures) if (index < results.length) results[index] = { failure: error };
    return results;
  }

  private async exchange<Params>(
    route: StreamRoute<Params>,
    params: NoInfer<Params>,
    body: Body,
    onFrame: (frame: Frame) => void,
  ): Promise<FilesSummary> {
    const { guest, root } = this.options;
    const stream = guest.open(route, { ...params, root });
    const silence = setTimeout(() => stream.destroy(guest.violation(`no answer to ${route.path}`)), SILENCE_MS);
    const source = Array.isArray(body) ? undefined : Readable.from(body, { objectMode: false });
    if (source)
      source
        .on('data', () => silence.refresh())
        .on('error', (error) => stream.destroy(error))
        .pipe(stream);
    else stream.end((body as Buffer[])[0]);
    const decoder = new FrameDecoder(MAX_FRAME_BYTES);
    try {
      let result: FilesSummary | undefined;
      for await (const chunk of stream as AsyncIterable<Buffer>) {
        silence.refresh();
        for (const frame of framesIn(decoder, chunk, guest)) {
          if (result) throw guest.violation('data after the end of an answer');
          if (frame.type === FILE_FRAME.done) result = guest.parse(frame.payload, filesSummary, route.path);
          else onFrame(frame);
          if (frame.type === FILE_FRAME.hole && overdue()) await pause();
        }
      }
      if (result) return result;
      throw guest.violation(`half an answer to ${route.path}`);
    } catch (error) {
      // On a guest that has ended already, this only fetches the cause.
      throw guest.alive ? error : guest.violation(route.path);
    } finally {
      clearTimeout(silence);
      source?.destroy();
      stream.destroy();
    }
  }
}

function framesIn(decoder: FrameDecoder, chunk: Buffer, guest: GuestFilesOptions['guest']): Frame[] {
  try {
    return decoder.push(chunk);
  } catch {
    throw guest.violation('an oversized frame');
  }
}

function isHole(payload: Buffer, left: number): boolean {
  return payload.length === 4 && payload.readUInt32BE() > 0 && payload.readUInt32BE() <= Math.min(left, CHUNK_BYTES);
}

function holeFrame(length: number): Buffer {
  const payload = Buffer.alloc(4);
  payload.writeUInt32BE(length);
  return encodeFrame(FILE_FRAME.hole, payload);
}

/** Only large files count. Git's locked edits cannot be left out one by one. */
function roomFor({ version, content, locked }: Edit): number {
  if (locked || version?.kind !== 'file' || version.size < LARGE_BYTES || typeof content !== 'string') return 0;
  return roomTaken(content, version.size);
}

function abandon(intake: Intake): void {
  const kept = intake.finish();
  if ('file' in kept) removeFile(kept.file);
}

function* framesOf(edits: Edit[], results: EditResult[], onProgress?: (done: number) => void): Generator<Buffer> {
  for (const [index, { path, version, content, force, locked }] of edits.entries()) {
    onProgress?.(index);
    yield encodeEntry(path, version, (force ? ENTRY_FLAG.force : 0) | (locked ? ENTRY_FLAG.locked : 0));
    if (version?.kind !== 'file') continue;
    const hash = createHash('sha256');
    const sparse = typeof content === 'string' && roomTaken(content, version.size) < version.size;
    let size = 0;
    try {
      for (const chunk of typeof content === 'string' ? chunksOf(content, version.size) : slicesOf(content)) {
        hash.update(chunk);
        size += chunk.length;
        for (const run of sparse ? runsOf(chunk) : [chunk])
          yield typeof run === 'number' ? holeFrame(run) : encodeFrame(FILE_FRAME.data, run);
      }
      results[index] = { sent: { id: hash.digest('hex'), size } };
      yield encodeFrame(FILE_FRAME.end);
    } catch {
      yield encodeFrame(FILE_FRAME.end, 'dropped');
    }
  }
}

function* slicesOf(bytes: Buffer = Buffer.alloc(0)): Generator<Buffer> {
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) yield bytes.subarray(at, at + CHUNK_BYTES);
}

/** Many small frames in one write cost far less than a write for each. */
async function* batched(frames: Iterable<Buffer>): AsyncGenerator<Buffer> {
  let batch: Buffer[] = [];
  let size = 0;
  for (const frame of frames) {
    batch.push(frame);
    // A hole's frame is small, and takes as long to make as a chunk's.
    if ((size += frame.length) < CHUNK_BYTES && !overdue()) continue;
    yield batch.length === 1 ? frame : Buffer.concat(batch);
    [batch, size] = [[], 0];
    if (overdue()) await pause();
  }
  if (size > 0) yield Buffer.concat(batch);
}

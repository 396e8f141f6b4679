import { stripVTControlCharacters } from 'node:util';

const KEPT_BYTES = 32 * 1024;

/** The end of a command's output. Until it is read, it costs one copy of at most that much of each chunk. */
export class Tail {
  private ring?: Buffer;
  private written = 0;

  add(chunk: Buffer): void {
    const ring = (this.ring ??= Buffer.allocUnsafe(KEPT_BYTES));
    const end = chunk.subarray(-KEPT_BYTES);
    const fitted = end.copy(ring, this.written % KEPT_BYTES);
    end.copy(ring, 0, fitted);
    this.written += end.length;
  }

  clear(): void {
    this.written = 0;
  }

  text(): string {
    const { ring = Buffer.alloc(0), written } = this;
    const at = written % KEPT_BYTES;
    const bytes = Buffer.concat([ring.subarray(written < KEPT_BYTES ? KEPT_BYTES : at), ring.subarray(0, at)]);
    return stripVTControlCharacters(bytes.toString());
  }

  /** Empty lines do not count. */
  lastLines(count: number): string[] {
    return (this.text().match(/[^\r\n]+/g) ?? []).slice(-count);
  }
}

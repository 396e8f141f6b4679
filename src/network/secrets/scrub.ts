import { Transform, type TransformCallback } from 'node:stream';

const MASK = '*';
// Any message may end with a secret's first letter, and must not wait for the next message.
const HARMLESS_BYTES = 4;
const RELEASE_MS = 50;

export function scrubText(text: string, secrets: string[]): string {
  return secrets.reduce((rest, secret) => rest.replaceAll(secret, MASK.repeat(secret.length)), text);
}

/** Masks secrets wherever the chunks are cut. The length stays, so the framing around them stays valid. */
export class Scrubber extends Transform {
  private readonly secrets: Buffer[];
  /** The end of the input so far, where that could be the start of a secret. */
  private tail: Buffer = Buffer.alloc(0);
  /** What is owed to the reader: the masked end of `tail`. */
  private held: Buffer = Buffer.alloc(0);
  private timer?: NodeJS.Timeout;

  constructor(secrets: string[]) {
    super();
    this.secrets = secrets.map((secret) => Buffer.from(secret));
  }

  override _transform(chunk: Buffer, _encoding: string, done: TransformCallback): void {
    clearTimeout(this.timer);
    const input = Buffer.concat([this.tail, chunk]);
    const output = Buffer.concat([this.held, chunk]);
    const released = input.length - output.length;
    for (const secret of this.secrets) {
      for (let at = input.indexOf(secret); at >= 0; at = input.indexOf(secret, at + 1)) {
        output.fill(MASK, Math.max(at - released, 0), Math.max(at + secret.length - released, 0));
      }
    }
    const open = Math.max(0, ...this.secrets.map((secret) => openPrefixLength(input, secret)));
    const ready = Math.max(output.length - open, 0);
    this.tail = input.subarray(input.length - open);
    this.held = output.subarray(ready);
    if (open > 0 && open <= HARMLESS_BYTES) this.timer = setTimeout(() => this.release(), RELEASE_MS);
    done(null, ready > 0 ? output.subarray(0, ready) : undefined);
  }

  override _flush(done: TransformCallback): void {
    this.release();
    done();
  }

  private release(): void {
    clearTimeout(this.timer);
    if (this.held.length > 0 && !this.destroyed) this.push(this.held);
    this.held = Buffer.alloc(0);
  }
}

/** The length of the longest end of `input` that is a proper start of `secret`. */
function openPrefixLength(input: Buffer, secret: Buffer): number {
  const first = secret.subarray(0, 1);
  const from = Math.max(input.length - secret.length + 1, 0);
  for (let at = input.indexOf(first, from); at >= 0; at = input.indexOf(first, at + 1)) {
    if (input.subarray(at).equals(secret.subarray(0, input.length - at))) return input.length - at;
  }
  return 0;
}

export class Malformed extends Error {}

/** Reads big-endian numbers and length-prefixed fields, as TLS and SSH write them. */
export class ByteReader {
  private at = 0;

  constructor(private readonly source: Buffer) {}

  get done(): boolean {
    return this.at === this.source.length;
  }

  bytes(count: number): Buffer {
    if (count > this.source.length - this.at) throw new Malformed('a field runs past its end');
    return this.source.subarray(this.at, (this.at += count));
  }

  number(width: number): number {
    return this.bytes(width).readUIntBE(0, width);
  }

  field(lengthWidth: number): Buffer {
    return this.bytes(this.number(lengthWidth));
  }
}

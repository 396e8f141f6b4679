import { appendFileSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { BulkheadError } from '../base/errors';
import { Spare } from '../base/memory/spare';
import { misfit, type Shape } from '../base/shape';
import { flushToDisk, readFileIfPresent, writeFileAtomic } from '../base/state-file';
import { IN_WORKSPACE } from '../base/stored';
import { printable } from '../base/text';

const FORMAT = IN_WORKSPACE.files.format;
const HEADER = `${JSON.stringify({ version: FORMAT })}\n`;
const SLACK = 200;
const WORTH_A_REST = 1000;
const RECORDS_A_PIECE = 1000;

/**
 * A map that lasts. Saving appends one line with what changed, so its cost does not grow with the map, and a line that
 * a kill or a full disk cut short is dropped whole. The file is read on first use.
 */
export class Ledger<Value> {
  private loaded?: Map<string, Value>;
  private readonly unsaved = new Set<string>();
  /** Records in the file. Infinite while the file must be written anew. */
  private records = Infinity;
  private missing = false;
  /** Its content left memory, and only the file has it. */
  private isResting = false;
  private spare?: Spare<true>;

  /** `remedy` says how to get rid of the file, should it be damaged. `shapeOf` says what a key's value must have. */
  constructor(
    private readonly path: string,
    private readonly remedy = 'run `bulkhead reset --yes`',
    private readonly shapeOf?: (key: string) => Shape,
  ) {}

  /** For a large one whose values are never changed in place: while it is unused, only the file has its content. */
  restsWhenIdle(rested?: () => void): this {
    this.spare = new Spare<true>(() => {
      if (this.unsaved.size > 0) return false;
      if (this.records === Infinity || this.missing || (this.loaded?.size ?? 0) < WORTH_A_REST) return true;
      this.loaded = undefined;
      this.isResting = true;
      rested?.();
      return true;
    });
    return this;
  }

  get all(): ReadonlyMap<string, Value> {
    return this.map;
  }

  get(key: string): Value | undefined {
    return this.map.get(key);
  }

  /** Undefined deletes. */
  set(key: string, value: Value | undefined): void {
    if (value !== undefined) this.map.set(key, value);
    else if (!this.map.delete(key)) return;
    this.unsaved.add(key);
  }

  /** With `flush`, all of it is on the disk afterwards, and outlasts a power cut. */
  save({ flush = false } = {}): void {
    this.write();
    if (!flush || this.missing || !(this.loaded || this.isResting)) return;
    flushToDisk(this.path);
    flushToDisk(dirname(this.path));
  }

  private write(): void {
    if (this.unsaved.size === 0) return;
    const records = this.records + this.unsaved.size;
    this.records = Infinity;
    if (this.missing) {
      this.missing = false;
      mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
      let flag = 'w';
      for (const piece of this.pieces()) {
        writeFileSync(this.path, piece, { mode: 0o600, flag });
        flag = 'a';
      }
      this.records = this.map.size;
    } else if (records > this.map.size * 2 + SLACK) {
      writeFileAtomic(this.path, [...this.pieces()].join(''));
      this.records = this.map.size;
    } else {
      appendFileSync(this.path, `${JSON.stringify([...this.unsaved].map((key) => [key, this.map.get(key)]))}\n`);
      this.records = records;
    }
    this.unsaved.clear();
  }

  clear(): void {
    rmSync(this.path, { force: true });
    this.loaded = new Map();
    this.unsaved.clear();
    this.missing = true;
    this.isResting = false;
  }

  /** The whole file, which has one line of records. In one string, a large one would take several times its size. */
  private *pieces(): Generator<string> {
    let [piece, count] = [`${HEADER}[`, 0];
    for (const record of this.map) {
      piece += (count > 0 ? ',' : '') + JSON.stringify(record);
      if (++count % RECORDS_A_PIECE > 0) continue;
      yield piece;
      piece = '';
    }
    yield `${piece}]\n`;
  }

  private get map(): Map<string, Value> {
    if (!this.spare?.get()) this.spare?.set(true);
    return (this.loaded ??= this.checked(this.isResting ? this.wake() : this.load()));
  }

  /** An empty map in place of a lost file would make every path look new on both sides. */
  private wake(): Map<string, Value> {
    const { records } = this;
    this.records = Infinity;
    try {
      const map = this.load();
      if (this.records !== records) {
        throw new BulkheadError(
          `${this.path} was changed or deleted while the sandbox ran.`,
          'Run `bulkhead stop`. The next command then checks the copy.',
        );
      }
      this.isResting = false;
      return map;
    } finally {
      this.records = records;
      this.missing = false;
    }
  }

  private checked(map: Map<string, Value>): Map<string, Value> {
    if (!this.shapeOf) return map;
    for (const [key, value] of map) {
      const field = misfit(value, this.shapeOf(key));
      if (field === undefined) continue;
      throw new BulkheadError(
        `${this.path} is damaged: the record for "${printable(String(key), 200)}" lacks ${field ? `\`${field}\`` : 'its value'}.`,
        `To go on, ${this.remedy}. The file was left as it is.`,
      );
    }
    return map;
  }

  private load(): Map<string, Value> {
    const map = new Map<string, Value>();
    const text = readFileIfPresent(this.path)?.toString();
    this.missing = text === undefined || HEADER.startsWith(text);
    if (!text || this.missing) return map;
    if (!text.startsWith(HEADER)) {
      throw new BulkheadError(
        `${this.path} is damaged, or has a format that this Bulkhead does not read.`,
        `Update Bulkhead, or ${this.remedy}. The file was left as it is.`,
      );
    }
    let records = 0;
    for (const line of text.slice(HEADER.length).split('\n')) {
      try {
        for (const [key, value] of JSON.parse(line || '[]') as [string, Value | null][]) {
          if (value === null) map.delete(key);
          else map.set(key, value);
          records++;
        }
      } catch {
        return map;
      }
    }
    if (text.endsWith('\n')) this.records = records;
    return map;
  }
}

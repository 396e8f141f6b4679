import { printable, shellQuote } from '../../../base/text';
import { listed, wordLines } from '../../dotenv/edits';
import { assignmentsIn, type Assignment, type Dotenv } from '../../dotenv/lines';
import { mask, type DotenvPlace } from '../../dotenv/mask';
import { HostTree, type HostEntry } from '../../host/tree';
import { below, encodeName, parentOf } from '../../names';
import { isDotenv, SAMPLE_ENDINGS } from '../../rules/patterns';
import type { Reporter } from '../../types';
import type { CopyView, Repositories } from '../repositories';
import { dotenvOf, sha256, textAt } from '../../host/dotenv-file';

const NOTE = 'dotenv:';

/** What a copy remembers of one .env file. It has no value that the sandbox has not seen. */
interface Note {
  /** A hash of the user's file, and the names whose values were the example's then. */
  sampled?: { file: string; names: string[] };
  /** The values that the sandbox wrote itself, as pairs. */
  wrote?: [string, string][];
  /** What stays out, as the user was told. */
  gap?: string;
}

/** A .env file as the sandbox gets it. The entry has the real file's stamp, mode and time. */
export type MaskedEntry = HostEntry & { masked: string };

/** Makes the masked versions of one copy's .env files. */
export class Masks {
  constructor(private readonly copy: CopyView & { readonly repos: Repositories }) {}

  placeOf(path: string): DotenvPlace {
    return { state: this.copy.store.folder, path };
  }

  /** Whether a file of the user's at this path would go in masked, going by its name. */
  covers(path: string): boolean {
    return isDotenv(path) && this.copy.scope.classifier.hidden(path)?.builtIn === true;
  }

  /** The text that the sandbox was given, by path. */
  given(): Map<string, string> {
    const texts = new Map<string, string>();
    for (const path of this.paths()) {
      const masked = this.copy.base.get(path)?.masked;
      if (masked !== undefined) texts.set(path, masked);
    }
    return texts;
  }

  /** For `status`: what cannot be parsed, and what the policy shows. */
  notes(): string[] {
    const { store, scope } = this.copy;
    const tree = new HostTree(store.root);
    const gaps = this.paths().flatMap((path) => (this.covers(path) && tree.entry(path) && this.noteOf(path).gap) || []);
    const { show } = scope.rules;
    return [...gaps, ...(show.length > 0 ? [`Commands can read the secrets in ${listed(show)} (files.show).`] : [])];
  }

  /** Undefined for a file that goes in as it is, or stays out. */
  async entryFor(path: string, entry: HostEntry, reporter: Reporter): Promise<MaskedEntry | undefined> {
    const { copy } = this;
    if (entry.kind !== 'file' || !this.covers(path) || (await copy.repos.tracks(path))) return undefined;
    const text = textAt(`${copy.store.root}/${path}`);
    const file = sha256(encodeName(text ?? ''));
    const base = copy.base.get(path);
    if (base?.own && text !== undefined && (base.id === file || (base.stamp !== '' && base.stamp === entry.stamp)))
      return undefined;

    const parsed = dotenvOf(text);
    if ('problem' in parsed) return this.noteGap(path, `${path} stays out of the sandbox: ${parsed.problem}`, reporter);
    const stray = parsed.lines.filter((line) => line.stray).map(({ number }) => number);
    if (stray.length > 0 && parsed.assignments.size === 0)
      return this.noteGap(path, `${path} stays out of the sandbox: it has no line of the form NAME=value`, reporter);
    const lacks = `The sandbox's ${path} lacks ${wordLines(stray)}, since only NAME=value can be masked`;
    this.noteGap(path, stray.length > 0 ? lacks : undefined, reporter);

    const [sampled, wrote] = [await this.sampledNames(path, file, parsed), new Map(this.noteOf(path).wrote)];
    const masked = mask(
      this.placeOf(path),
      parsed,
      ({ name, value }) => sampled.includes(name) || wrote.get(name) === value,
    );
    const bytes = encodeName(masked);
    return { ...entry, size: bytes.length, id: sha256(bytes), masked };
  }

  /** Masking what the sandbox wrote itself would hide nothing, and break what it has just set up. */
  wrote(path: string, assignments: Assignment[], whole: boolean): void {
    const earlier = whole ? [] : (this.noteOf(path).wrote ?? []);
    const pairs = assignments.map(({ name, value }): [string, string] => [name, value]);
    this.amend(path, { wrote: [...new Map([...earlier, ...pairs])] });
  }

  /** A command can edit an example, so they are compared only when the user's file has changed. Else it could guess. */
  private async sampledNames(path: string, file: string, { assignments }: Dotenv): Promise<string[]> {
    const { sampled } = this.noteOf(path);
    if (sampled?.file === file) return sampled.names;
    const { store, scope, repos } = this.copy;
    const names: string[] = [];
    const stems = new Set([path, below(parentOf(path), '.env')]);
    for (const example of [...stems].flatMap((stem) => SAMPLE_ENDINGS.map((ending) => `${stem}.${ending}`))) {
      const text = scope.classifier.hidden(example) ? undefined : textAt(`${store.root}/${example}`);
      if (text === undefined || !(await repos.tracks(example))) continue;
      for (const [name, { value }] of assignmentsIn(text)) if (assignments.get(name)?.value === value) names.push(name);
    }
    this.amend(path, { sampled: { file, names } });
    return names;
  }

  private noteGap(path: string, what: string | undefined, reporter: Reporter): undefined {
    const gap = what && printable(`${what}. To let it in as it is: \`${showCommand(path)}\``, 1000);
    if (gap === this.noteOf(path).gap) return;
    this.amend(path, { gap });
    if (gap) reporter.tell(gap);
  }

  private paths(): string[] {
    return [...this.copy.notes.all.keys()].filter((key) => key.startsWith(NOTE)).map((key) => key.slice(NOTE.length));
  }

  private noteOf(path: string): Note {
    return JSON.parse(this.copy.notes.get(NOTE + path) ?? '{}') as Note;
  }

  private amend(path: string, change: Note): void {
    this.copy.notes.set(NOTE + path, JSON.stringify({ ...this.noteOf(path), ...change }));
  }
}

export function showCommand(path: string): string {
  return `bulkhead allow --show ${shellQuote(path)}`;
}

import { printable, shellQuote } from '../../base/text';
import { PLACEHOLDER } from '../../policy/placeholder';
import { commandToSend } from '../access/choices';
import type { Client, MaskedKey } from '../access/client';
import type { HttpRequest } from '../access/decision';
import type { MaskedSecret } from '../access/notices';
import { refusals } from '../access/refusal';
import { basicParts, type Header } from '../proxy/http/headers';
import type { Check } from '../proxy/streams';
import { isHostOf } from './leaks';

/** Longer than a placeholder. */
const SEAM_BYTES = 64;
/** How a site says that a key is wrong. */
const REJECTED = [400, 401, 403];

/** The project's .env files. The file gate provides them. */
export interface DotenvFiles {
  keys(): MaskedKey[];
  read(file: string, name: string): string | undefined;
}

export const NO_DOTENV_FILES: DotenvFiles = { keys: () => [], read: () => undefined };

/** What follows `dotenv:` is `NAME`, for that key in each of the project's own masked files, or `NAME@FILE`. */
export function readKey(key: string): { name: string; file?: string } {
  const [, name = '', file] = /^([^@]*)(?:@(.*))?$/s.exec(key)!;
  return { name, file };
}

export function coversKey(written: string, { name, file }: MaskedKey): boolean {
  const wanted = readKey(written);
  return wanted.name === name && (wanted.file === undefined ? isProjects(file) : wanted.file === file);
}

function isProjects(file: string): boolean {
  return !file.startsWith('../');
}

/** A yes for the test key in one file must not cover the live key of that name in another. */
function secretOf({ name, file }: MaskedKey, all: MaskedKey[]): MaskedSecret {
  const isAlone = isProjects(file) && !all.some((other) => coversKey(name, other) && other.file !== file);
  return { name, file, key: isAlone ? name : `${name}@${file}` };
}

function keysIn(headers: Header[], keys: MaskedKey[]): MaskedKey[] {
  if (keys.length === 0) return [];
  const values = headers.map(([, value]) => basicParts(value)?.join(':') ?? value).join('\n');
  return keys.filter(({ placeholder }) => values.includes(placeholder));
}

function isCleared(client: Client, { placeholder }: MaskedKey, host: string): boolean {
  return client.secrets().some((secret) => secret.placeholder === placeholder && isHostOf(secret, host));
}

/** The first masked key in the headers that the site may not have yet. */
export function keyAwaited(client: Client, host: string, headers: Header[]): MaskedSecret | undefined {
  const keys = client.maskedKeys();
  const key = keysIn(headers, keys).find((each) => !isCleared(client, each, host));
  return key && secretOf(key, keys);
}

/** A program sends its .env's values in good faith, so a placeholder on its way to a site is a question, not an attack. */
export class MaskedTraffic {
  /** A key that went out as its placeholder. */
  private unfilled?: MaskedKey;
  private readonly keys: MaskedKey[];

  /** The request is allowed, and its host is the canonical name. */
  constructor(
    private readonly client: Client,
    private readonly request: HttpRequest,
  ) {
    this.keys = client.maskedKeys();
  }

  /** Resolves once the site may have each key in the headers. Rejects with a `Refusal`. */
  async clear(headers: Header[]): Promise<void> {
    const { keys, request, client } = this;
    const { host, plain } = request;
    for (const key of keysIn(headers, keys)) {
      if (plain) throw refusals.maskedInTheClear(host, wordKey(key), showCommand(key.file));
      if (isCleared(client, key, host)) continue;
      const secret = secretOf(key, keys);
      const outcome = await client.askToSend(secret, request);
      if (isCleared(client, key, host)) continue;
      throw refusals.maskedValue(host, wordKey(key), outcome === 'deny' ? undefined : commandToSend(secret, host));
    }
  }

  /** Adds a look for placeholders to a body's check. They pass: an agent's transcript quotes the file, and does no harm. */
  watching(check: Check): Check {
    if (this.keys.length === 0) return check;
    let tail = '';
    return (chunk) => {
      check(chunk);
      const text = tail + chunk.toString('latin1');
      this.look(text);
      tail = text.slice(-SEAM_BYTES);
    };
  }

  /** `target` is as it was sent. */
  answered(status: number, target: string): void {
    this.look(target);
    const { unfilled, request, client } = this;
    if (!unfilled || !REJECTED.includes(status)) return;
    const inUrl = target.includes(unfilled.placeholder);
    client.tell(
      `${request.host} answered ${status} to a request with the placeholder of ${wordKey(unfilled)} in its URL or body, where the real value is not put. ` +
        (inUrl ? 'A secret with "in" in the policy puts it into a URL. ' : '') +
        `The user can let the file in as it is: \`${showCommand(unfilled.file)}\``,
    );
  }

  private look(text: string): void {
    if (PLACEHOLDER.test(text)) this.unfilled ??= this.keys.find(({ placeholder }) => text.includes(placeholder));
  }
}

function wordKey({ name, file }: MaskedKey): string {
  return printable(`${name} from ${file}`, 500);
}

function showCommand(file: string): string {
  return printable(`bulkhead allow --show ${shellQuote(file)}`, 1000);
}

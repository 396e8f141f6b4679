import { pipeline, type Readable, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import { placesOf } from '../../policy/values';
import type { Secret } from '../access/client';
import type { Answer } from '../proxy/http/exchange';
import { basicParts, listOf, valuesOf, without, type Header } from '../proxy/http/headers';
import { Recent } from '../../base/recent';
import { refusals } from '../access/refusal';
import { Scrubber, scrubText } from './scrub';
import { fillTarget, withinUrl, type Filling } from './urls';

const CREDENTIAL_HEADER =
  /(^|[-_])(authorization|auth|api[-_]?key|(access|subscription)[-_]key|token|secret|password)$/i;
/** Tokens that name a request or a page, and no account. */
const HARMLESS_TOKEN = /(csrf|xsrf|idempotency|page|continuation|next|client|sync)[-_]token$/i;
const CREDENTIAL_PARAMETER = /^((access|auth|private|oauth|job)[-_]?token|api[-_]?key|client[-_]secret)$/i;
/** These also name ordinary things, so they count only with a value that looks like a key. */
const AMBIGUOUS_PARAMETER = /^(key|token|auth)$/i;
const KEY_LIKE = /^(?=.*\d)(?=.*[a-z])[\w-]{24,}$/i;
/** Where the token is the user name, the password is a filler such as `x-oauth-basic`. */
const MAX_FILLER = 16;
/** Masking anything shorter would damage ordinary text. */
const MIN_SCRUBBED = 6;
/** A shorter password may well be a word, which a package's files have too. */
const MIN_SCRUBBED_PASSWORD = 12;

const DECODERS: Record<string, () => Transform> = {
  gzip: () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }),
  deflate: () => createUnzip({ finishFlush: constants.Z_SYNC_FLUSH }),
  br: () => createBrotliDecompress({ finishFlush: constants.BROTLI_OPERATION_FLUSH }),
};

/** A request with the real values in it. */
export interface Filled {
  target: string;
  headers: Header[];
  /** The names of the secrets that went in. */
  used: string[];
  inUrl: Filling[];
}

/** Puts real credentials into requests, and takes them out of answers. */
export class Broker {
  /** Every spelling of a credential that has gone out. Only the user's own sources add to these. */
  private readonly sent = new Recent<string, true>(256);
  /** Basic credentials around a secret. The sandbox picks the other half, so these must not push out the rest. */
  private readonly logins = new Recent<string, true>(16);
  /** Cookies that a secret's hosts have set, as `SECRET name=value`. Any other could be a stranger's session. */
  private readonly cookies = new Recent<string, true>(1024);

  /** `secrets` are those of `host`. Throws when the request carries any other credential, unless they all allow that. */
  refuseForeign(host: string, target: string, headers: Header[], secrets: Secret[]): void {
    const strict = secrets.filter(({ otherCredentials }) => otherCredentials !== 'allow');
    if (strict.length === 0) return;
    const names = [...new Set(strict.map(({ name }) => name))];
    const isPlaceholder = (text: string): boolean => secrets.some(({ placeholder }) => text === placeholder);
    const isOwn = (value: string): boolean => {
      const basic = basicParts(value);
      if (basic) return isPlaceholder(basic[1]) || (isPlaceholder(basic[0]) && basic[1].length <= MAX_FILLER);
      return value === '' || isPlaceholder(value.replace(/^[a-z-]{1,16}(\s+token=|[\s=]+)/i, ''));
    };
    for (const [name, value] of headers) {
      if (CREDENTIAL_HEADER.test(name) && !HARMLESS_TOKEN.test(name) && !isOwn(value)) {
        throw refusals.foreignCredential(host, `the header ${name}`, names);
      }
    }
    for (const [name, value] of new URLSearchParams(/\?(.*)/s.exec(target)?.[1])) {
      const isCredential = CREDENTIAL_PARAMETER.test(name) || (AMBIGUOUS_PARAMETER.test(name) && KEY_LIKE.test(value));
      if (isCredential && !isOwn(value)) {
        throw refusals.foreignCredential(host, `the parameter ${name}`, names);
      }
    }
    for (const cookie of valuesOf(headers, 'cookie').flatMap((value) => value.split(';'))) {
      const known =
        secrets.some(({ name }) => this.cookies.has(`${name} ${cookie.trim()}`)) ||
        isOwn(cookie.slice(cookie.indexOf('=') + 1).trim());
      if (!known) throw refusals.foreignCredential(host, 'a cookie that the site did not set', names);
    }
  }

  /** Only for verified TLS to a host of each of `secrets`. */
  async substitute(target: string, headers: Header[], secrets: Secret[]): Promise<Filled> {
    const used = new Set<string>();
    const inUrl: Filling[] = [];
    for (const secret of secrets) {
      const filled = await fillTarget(target, secret);
      if (filled.fillings.length === 0) continue;
      this.remember(await secret.value());
      used.add(secret.name);
      inUrl.push(...filled.fillings);
      target = filled.target;
    }
    for (const secret of secrets.filter((each) => placesOf(each).includes('header'))) {
      const holds = (value: string): boolean => (basicParts(value)?.join(':') ?? value).includes(secret.placeholder);
      if (!headers.some(([, value]) => holds(value))) continue;
      const real = await secret.value();
      used.add(secret.name);
      this.remember(real);
      headers = headers.map(([name, value]) => {
        if (!holds(value)) return [name, value];
        const basic = basicParts(value)?.join(':');
        const filled = (basic ?? value).split(secret.placeholder).join(real);
        if (basic === undefined) return [name, Buffer.from(filled).toString('latin1')];
        const login = Buffer.from(filled).toString('base64');
        if (login.length >= MIN_SCRUBBED) this.logins.set(login, true);
        return [name, `Basic ${login}`];
      });
    }
    return { target, headers, used: [...used], inUrl };
  }

  /** Notes a whole `Authorization` value that is about to go out, and returns it. */
  sending(authorization: string): string {
    this.remember(authorization.replace(/^\S+\s+/, ''));
    const [user = '', password = ''] = basicParts(authorization) ?? [];
    const token = password || user;
    if (token.length >= MIN_SCRUBBED_PASSWORD) this.remember(token);
    return authorization;
  }

  /** As `sending`. The sandbox can have any number of tokens issued, so those must not push out the user's own. */
  sendingIssued(authorization: string): string {
    if (basicParts(authorization)) return this.sending(authorization);
    const token = authorization.replace(/^\S+\s+/, '');
    if (token.length >= MIN_SCRUBBED) this.logins.set(token, true);
    return authorization;
  }

  /** Asks only for what `scrub` can read. */
  readable(headers: Header[]): Header[] {
    const codings = listOf(headers, 'accept-encoding').filter((item) =>
      Object.hasOwn(DECODERS, item.split(';')[0] ?? ''),
    );
    const rest = without(headers, ['accept-encoding', 'sec-websocket-extensions']);
    return [...rest, ['Accept-Encoding', codings.join(', ') || 'identity']];
  }

  scrubber(): Scrubber {
    return new Scrubber(this.spellings());
  }

  /** `own` are the secrets of the host that answered. The body of a 101 is left to the caller. */
  scrub(answer: Answer, own: Secret[]): Answer {
    const secrets = this.spellings();
    const clean = (headers: Header[]): Header[] =>
      headers.map(([name, value]) => [scrubText(name, secrets), scrubText(value, secrets)]);
    let headers = clean(answer.headers);
    for (const cookie of valuesOf(headers, 'set-cookie')) {
      for (const { name } of own) this.cookies.set(`${name} ${cookie.split(';')[0]?.trim()}`, true);
    }

    let { body } = answer;
    if (body && answer.status !== 101 && secrets.length > 0) {
      const coding = listOf(headers, 'content-encoding').join();
      const decoder = Object.hasOwn(DECODERS, coding) && answer.status !== 206 ? DECODERS[coding]?.() : undefined;
      if (decoder) headers = without(headers, ['content-encoding', 'content-length']);
      body = through(body, [decoder ?? [], this.scrubber()].flat());
    }
    const statusText = answer.statusText && scrubText(answer.statusText, secrets);
    return { status: answer.status, statusText, headers, body, trailers: () => clean(answer.trailers()) };
  }

  /** The longest first, since masking a part would hide the whole from its own search. */
  private spellings(): string[] {
    return [...this.logins.keys(), ...this.sent.keys()].sort((a, b) => b.length - a.length);
  }

  private remember(value: string): void {
    if (value.length < MIN_SCRUBBED) return;
    const json = JSON.stringify(value).slice(1, -1);
    const base64 = Buffer.from(value).toString('base64').replace(/=+$/, '');
    const spellings = [value, ...withinUrl(value), json, json.replaceAll('/', '\\/'), base64, ...withinBase64(value)];
    for (const spelling of spellings) this.sent.set(spelling, true);
  }
}

/** The characters that `value` alone decides in a longer base64 text, for each of the three places where it can start. */
function withinBase64(value: string): string[] {
  return [0, 1, 2].map((offset) => {
    const bytes = Buffer.from(' '.repeat(offset) + value);
    return bytes.toString('base64').slice(Math.ceil((offset * 4) / 3), Math.floor((bytes.length * 4) / 3));
  });
}

function through(source: Readable, steps: Transform[]): Readable | undefined {
  const last = steps.at(-1);
  // An HTTP/2 stream that was reset ends like any other.
  source.once('end', () => 'rstCode' in source && source.rstCode && last?.destroy(new Error('the stream was reset')));
  // The reader of the last step hears of a failure.
  source.on('error', (error) => last?.destroy(error));
  source.once('close', () => source.readableEnded || last?.destroy(new Error('the stream broke off')));
  if (steps[0]) source.pipe(steps[0]);
  if (steps.length > 1) pipeline(steps, () => {});
  return last?.on('error', () => {});
}

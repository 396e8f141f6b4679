import { placesOf, type SecretPlace } from '../../policy/values';
import type { Secret } from '../access/client';
import { refusals } from '../access/refusal';
import type { Header } from '../proxy/http/headers';

type UrlPlace = Exclude<SecretPlace, 'header'>;

/** A secret's real value, as a part of a URL holds it. */
export interface Filling {
  placeholder: string;
  spelling: string;
}

const SPELL: Record<UrlPlace, (value: string) => string> = {
  // A bot's token has a colon and a webhook's key has slashes, which their sites expect as they are.
  path: (value) => encodeURI(value).replace(/[?#]/g, encodeURIComponent),
  query: encodeURIComponent,
};

/** How the gateway writes a value into a URL, and how a site may write it back. */
export function withinUrl(value: string): string[] {
  const form = new URLSearchParams({ v: value }).toString().slice('v='.length);
  const spellings = [SPELL.path(value), SPELL.query(value), form];
  return spellings.flatMap((spelling) => [spelling, spelling.replace(/%../g, (escape) => escape.toLowerCase())]);
}

/** The query keeps its question mark. */
export function partsOf(target: string): Record<UrlPlace, string> {
  const [path = ''] = target.split('?', 1);
  return { path, query: target.slice(path.length) };
}

/** Puts a secret into those parts of a request's target that its rule names. */
export async function fillTarget(target: string, secret: Secret): Promise<{ target: string; fillings: Filling[] }> {
  const { name, placeholder } = secret;
  // After half an escape, the site would decode the value's start, and echo a spelling that is not masked.
  const pattern = new RegExp(`(?<!%[\\da-fA-F]?)${placeholder}`, 'g');
  const parts = partsOf(target);
  const fillings: Filling[] = [];
  for (const place of placesOf(secret)) {
    if (place === 'header' || parts[place].search(pattern) < 0) continue;
    const spelling = SPELL[place](await secret.value());
    // The rules judged the path with the placeholder in it.
    if (place === 'path' && /(^|\/)\.\.?(;|\/|$)/.test(spelling)) {
      throw refusals.secretUnavailable(name, 'in a path it would lead elsewhere', 'Ask the user to check its source.');
    }
    parts[place] = parts[place].replace(pattern, () => spelling);
    fillings.push({ placeholder, spelling });
  }
  return { target: parts.path + parts.query, fillings };
}

/** A redirect or a next page on the same site repeats the key. With the placeholder back in it, it can be followed. */
export function restoreLinks(headers: Header[], fillings: Filling[], origin: string): Header[] {
  if (fillings.length === 0) return headers;
  const restore = (url: string): string =>
    URL.canParse(url, origin) && new URL(url, origin).origin === new URL(origin).origin
      ? fillings.reduce((text, { spelling, placeholder }) => text.replaceAll(spelling, placeholder), url)
      : url;
  return headers.map(([name, value]) => {
    if (/^location$/i.test(name)) return [name, restore(value)];
    return [name, /^link$/i.test(name) ? value.replace(/(?<=<)[^<>]*(?=>)/g, restore) : value];
  });
}

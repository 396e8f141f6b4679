import type { IncomingHttpHeaders } from 'node:http';

/** Names keep their case, and headers their order. */
export type Header = [name: string, value: string];

const HOP_BY_HOP = [
  'connection',
  'http2-settings',
  'keep-alive',
  'proxy-authenticate',
  'proxy-authorization',
  'proxy-connection',
  'transfer-encoding',
  'upgrade',
];

export function fromRaw(raw: string[]): Header[] {
  return raw.flatMap((name, index): Header[] => (index % 2 === 0 ? [[name, raw[index + 1] ?? '']] : []));
}

export function fromHttp2(headers: IncomingHttpHeaders): Header[] {
  return Object.entries(headers)
    .filter(([name]) => !name.startsWith(':'))
    .flatMap(([name, value]) => [value ?? []].flat().map((each): Header => [name, each]));
}

/** Node refuses to repeat many headers, so repeats are joined as HTTP allows. */
export function toHttp2(headers: Header[]): Record<string, string | string[]> {
  const names = new Set(headers.map(([name]) => name.toLowerCase()));
  return Object.fromEntries(
    [...names].map((name) => {
      const values = valuesOf(headers, name);
      return [name, name === 'set-cookie' ? values : values.join(name === 'cookie' ? '; ' : ', ')];
    }),
  );
}

/** `name` is in lower case. */
export function valuesOf(headers: Header[], name: string): string[] {
  return headers.filter(([each]) => each.toLowerCase() === name).map(([, value]) => value);
}

/** The items of a header that holds a list, in lower case. */
export function listOf(headers: Header[], name: string): string[] {
  return valuesOf(headers, name)
    .flatMap((value) => value.toLowerCase().split(','))
    .map((item) => item.trim())
    .filter(Boolean);
}

export function without(headers: Header[], names: string[]): Header[] {
  return headers.filter(([name]) => !names.includes(name.toLowerCase()));
}

/** Leaves out what concerns one connection only. */
export function endToEnd(headers: Header[]): Header[] {
  return without(headers, [...HOP_BY_HOP, ...listOf(headers, 'connection')]);
}

export function serialise(firstLine: string, headers: Header[]): Buffer {
  return Buffer.from([firstLine, ...headers.map((header) => header.join(': ')), '', ''].join('\r\n'), 'latin1');
}

/** The user name and password of a `Basic` credential. */
export function basicParts(value: string): [user: string, password: string] | undefined {
  const encoded = /^basic\s+([\w+/=-]+)$/i.exec(value)?.[1];
  if (encoded === undefined) return undefined;
  const [user = '', ...rest] = Buffer.from(encoded, 'base64').toString().split(':');
  return [user, rest.join(':')];
}

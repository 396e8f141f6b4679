import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { SCHEME_PORTS } from '../../policy/rules/host-patterns';
import { splitAuthority } from '../../policy/rules/names';
import { WEB_PORTS } from '../../policy/rules/rules';
import type { SiteRequest } from './decision';

/** Reads `https://host/path`, `POST https://host/path`, `host` or `host:5432`. The host and the path stay as typed. */
export function requestOf(typed: string): SiteRequest {
  const [, method, scheme, authority = '', rest = ''] =
    /^(?:([a-z]+)\s+)?(?:([a-z][a-z\d+.-]*):\/\/)?(?:[^/?#\s]*@)?([^/?#\s]+)([^#\s]*)(?:#.*)?$/i.exec(typed.trim()) ??
    [];
  const target = splitAuthority(authority);
  const lowered = scheme?.toLowerCase() ?? 'https';
  const web = /^(?:http|ws)s?$/.test(lowered);
  const plain = lowered === 'http' || lowered === 'ws';
  const port = target?.port ?? (web ? (plain ? 80 : 443) : SCHEME_PORTS.get(lowered));
  if (!target || port === undefined) {
    throw new BulkheadError(
      `"${printable(typed, 200)}" is not a URL or a site.`,
      'Write "https://example.com/page", "POST https://example.com/api" or "db.example.com:5432".',
    );
  }
  const isRequest = web && Boolean(scheme || method || rest || WEB_PORTS.includes(port));
  if (!isRequest) return { host: target.host, port };
  const path = (rest.startsWith('/') ? rest : `/${rest}`).replace(/[\u00a1-\ud7ff]+/g, encodeURIComponent);
  const traits = { ...(plain && { plain }), ...(lowered.startsWith('ws') && { upgrade: true }) };
  return { host: target.host, port, method: method?.toUpperCase() ?? 'GET', path, ...traits };
}

import { createHash, randomUUID } from 'node:crypto';
import type { RequestListener } from 'node:http';
import { gzipSync } from 'node:zlib';

const MANIFEST = 'application/vnd.docker.distribution.manifest.v2+json';
const digestOf = (bytes: Buffer): string => `sha256:${createHash('sha256').update(bytes).digest('hex')}`;

/**
 * A registry of images laid out as the large ones are: one site for manifests, one that trades a login for a token, and
 * one that layers are redirected to. Serve `handle` under all three `names`.
 */
export function mockRegistry(login: string) {
  const names: [string, string, string] = ['images.test', 'tokens.test', 'layers.test'];
  const manifests = new Map<string, Buffer>();
  const blobs = new Map<string, Buffer>();
  /** Each token's scope. */
  const tokens = new Map<string, string | null>();
  const stored = (mediaType: string, bytes: Buffer) => {
    blobs.set(digestOf(bytes), bytes);
    return { mediaType, size: bytes.length, digest: digestOf(bytes) };
  };

  const handle: RequestListener = ({ headers, method, url = '' }, response) => {
    const { hostname, pathname, searchParams } = new URL(url, `https://${headers[':authority'] ?? headers.host}`);
    const send = (status: number, body: Buffer | string | undefined, more: Record<string, string> = {}): void => {
      response.writeHead(body === undefined ? 404 : status, { 'content-length': body?.length ?? 0, ...more });
      response.end(method === 'HEAD' ? '' : (body ?? ''));
    };
    if (hostname === 'layers.test') return send(200, blobs.get(pathname.slice(1)));
    if (hostname === 'tokens.test') {
      if (headers.authorization !== `Basic ${btoa(login)}`) return send(401, '');
      const token = randomUUID();
      tokens.set(token, searchParams.get('scope'));
      return send(200, JSON.stringify({ token }));
    }
    const [, name, kind, reference] = /^\/v2\/(.+)\/(manifests|blobs)\/(.+)$/.exec(pathname) ?? [];
    const scope = tokens.get(headers.authorization?.replace('Bearer ', '') ?? '');
    if (scope === undefined || (name && scope !== `repository:${name}:pull`))
      return send(401, '', { 'www-authenticate': 'Bearer realm="https://tokens.test/token",service="images.test"' });
    if (!name) return send(200, '{}');
    if (kind === 'blobs') return send(307, '', { location: `https://layers.test/${reference}?signed=1` });
    const manifest = manifests.get(`${name} ${reference}`);
    send(200, manifest, manifest && { 'content-type': MANIFEST, 'docker-content-digest': digestOf(manifest) });
  };

  return {
    names,
    handle,
    tokens,
    /** Adds `images.test/NAME:latest`, with a tar archive for each layer. */
    add(name: string, layers: Buffer[], config: object = {}): void {
      const rootfs = { type: 'layers', diff_ids: layers.map(digestOf) };
      const image = { architecture: process.arch === 'x64' ? 'amd64' : process.arch, os: 'linux', config, rootfs };
      const manifest = Buffer.from(
        JSON.stringify({
          schemaVersion: 2,
          mediaType: MANIFEST,
          config: stored('application/vnd.docker.container.image.v1+json', Buffer.from(JSON.stringify(image))),
          layers: layers.map((tar) => stored('application/vnd.docker.image.rootfs.diff.tar.gzip', gzipSync(tar))),
        }),
      );
      for (const reference of ['latest', digestOf(manifest)]) manifests.set(`${name} ${reference}`, manifest);
    },
  };
}

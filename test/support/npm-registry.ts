import { createHash } from 'node:crypto';
import { buffer } from 'node:stream/consumers';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import type { startNetwork } from './network';
import { npmProgram } from './tools';

const HOST = 'registry.npm.test';

/** Serves made-up packages, each with a program that prints its name, and gives a project that locks them all. */
export async function startRegistry(
  network: Awaited<ReturnType<typeof startNetwork>>,
  { packages, filesInEach }: { packages: number; filesInEach: number },
) {
  const archives = new Map<string, Buffer>();
  const dependencies: Record<string, string> = {};
  const locked: Record<string, object> = { '': { name: 'app', dependencies } };
  for (let index = 0; index < packages; index++) {
    const name = `package-${index}`;
    const archive = pack();
    for (const [path, text] of Object.entries(npmProgram(name, name)))
      archive.entry({ name: path.replace(name, 'package') }, text);
    for (let file = 0; file < filesInEach; file++)
      archive.entry({ name: `package/lib/${file}.js` }, `exports.value = '${name} ${file}';\n`.repeat(40));
    archive.finalize();
    const [bytes, path] = [gzipSync(await buffer(archive)), `/${name}/-/${name}-1.0.0.tgz`];
    archives.set(path, bytes);
    dependencies[name] = '1.0.0';
    locked[`node_modules/${name}`] = {
      version: '1.0.0',
      resolved: `https://${HOST}${path}`,
      integrity: `sha512-${createHash('sha512').update(bytes).digest('base64')}`,
      bin: { [name]: 'cli.js' },
    };
  }
  const origin = await network.origin(HOST, ({ url = '' }, response) => {
    response.writeHead(archives.has(url) ? 200 : 404).end(archives.get(url));
  });
  return {
    host: HOST,
    downloads: () => origin.requests.filter(({ url }) => url?.endsWith('.tgz')).length,
    project: {
      '.gitignore': 'node_modules\n',
      '.npmrc': `registry=https://${HOST}/\nupdate-notifier=false\n`,
      'package.json': JSON.stringify({ name: 'app', dependencies, scripts: { test: 'node --test test.js' } }),
      'package-lock.json': JSON.stringify({ name: 'app', lockfileVersion: 3, packages: locked }),
      'test.js': `require('node:test')('packages', () => require('package-0/lib/0.js'));\n`,
    },
  };
}

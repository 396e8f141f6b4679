import { Transform, type Readable } from 'node:stream';
import * as z from 'zod';
import { asBulkheadError, BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { formatBytes } from '../../base/text';
import { hasFolder, type HostFacts, type RootImage } from './facts';
import { HOST_DOWN, HOST_FULL } from './faults';
import type { Link } from './link';
import * as scripts from './scripts';

/** Debian with git, curl, Python, a C compiler, make and Node. */
const USUAL_IMAGE = 'node:22';
const USUAL_PACKAGES =
  'build-essential,ca-certificates,curl,git,less,nano,nodejs,npm,openssh-client,procps,python3,python3-pip,python3-venv,unzip,xz-utils';
/** The parts of a host that hold tools and no secrets. The shell expands the patterns. */
const SYSTEM_PATHS = [
  'usr bin sbin lib lib32 lib64',
  'etc/alternatives etc/ld.so.* etc/os-release etc/debian_version etc/localtime etc/terminfo etc/mime.types',
  'etc/services etc/protocols etc/java* etc/python3* etc/crypto-policies',
  'etc/ssl/certs etc/ssl/openssl.cnf etc/pki/ca-trust etc/pki/tls/certs etc/pki/tls/openssl.cnf',
];
const USUAL_ENV = { PATH: '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' };
const DOCKER_ARCHITECTURES: Record<string, string> = { x86_64: 'amd64', aarch64: 'arm64' };

const engineImage = z.object({
  Id: z.string().regex(/^(sha256:)?[\da-f]{64}$/),
  Architecture: z.string(),
  Config: z.object({ Env: z.array(z.string()).nullish() }).nullish(),
});
type EngineImage = z.infer<typeof engineImage>;

export interface HostWork {
  link: Link;
  facts: HostFacts;
  env: Environment;
  signal?: AbortSignal;
  progress(text: string): void;
}

/** The root that `"image": "host"` means, from the best source that the host and this machine have. */
export function makeUsualRoot(work: HostWork): Promise<RootImage> {
  return firstThatWorks('No root image could be made.', [
    () => convertImage(work, USUAL_IMAGE, 'roots'),
    ...(work.facts.programs.mmdebstrap ? [() => buildDebian(work)] : []),
    () => copySystem(work),
  ]);
}

/** `source` is a tar archive or an ext4 image on the host, or the word `system`. */
export async function makeRootFrom(work: HostWork, source: string): Promise<RootImage> {
  if (source === 'system') return copySystem(work);
  work.progress(`Making the root image from ${source}`);
  const folder =
    (await work.link.run(scripts.ADOPT_EXT4, [source])) ||
    (await work.link.run(scripts.CONVERT_ARCHIVE, ['roots/', source]));
  return { folder, name: source, env: USUAL_ENV };
}

async function buildDebian({ link, progress }: HostWork): Promise<RootImage> {
  progress(`Building a Debian root image on ${link.target}`);
  return { folder: await link.run(scripts.CONVERT_DEBIAN, ['roots/', USUAL_PACKAGES]), name: 'Debian', env: USUAL_ENV };
}

async function copySystem({ link, progress }: HostWork): Promise<RootImage> {
  progress(`Making the root image from the tools of ${link.target}`);
  const folder = await link.run(scripts.CONVERT_SYSTEM, ['roots/', ...SYSTEM_PATHS]);
  return { folder, name: "the host's own tools", env: USUAL_ENV };
}

/** Converts a container image, unless the host has one of that digest already. */
export function convertImage(work: HostWork, name: string, parent: 'roots' | 'images'): Promise<RootImage> {
  const { link, facts, progress } = work;
  const cached = async (image: EngineImage, convert: (folder: string) => Promise<unknown>): Promise<RootImage> => {
    if (image.Architecture !== DOCKER_ARCHITECTURES[link.helper.architecture]) {
      throw new Error(`${name} is for ${image.Architecture}, and ${link.target} is ${link.helper.architecture}.`);
    }
    const folder = `${parent}/${image.Id.replace('sha256:', '')}`;
    if (!hasFolder(facts, folder)) await convert(folder);
    const variables = (image.Config?.Env ?? []).map((entry) => entry.split(/=(.*)/s, 2));
    return { folder, name, env: { ...USUAL_ENV, ...Object.fromEntries(variables) } };
  };

  const fromHost = (engine: string) => async (): Promise<RootImage> => {
    progress(`Looking for ${name} with ${engine} on ${link.target}`);
    const [image] = z.tuple([engineImage]).parse(JSON.parse(await link.run(scripts.PULL_IMAGE, [engine, name])));
    return cached(image, (folder) => {
      progress(`Converting ${name} on ${link.target}`);
      return link.run(scripts.CONVERT_FROM_ENGINE, [folder, engine, image.Id]);
    });
  };

  const fromHere = (pull: boolean) => async (): Promise<RootImage> => {
    const [{ connectEngine }, { ensureImage }] = await Promise.all([
      import('../docker/engine'),
      import('../docker/pull'),
    ]);
    const engine = await connectEngine(work.env);
    const { docker } = engine;
    const image = engineImage.parse(await (pull ? ensureImage(engine, name, work) : docker.getImage(name).inspect()));
    return cached(image, async (folder) => {
      const container = await docker.createContainer({
        Image: image.Id,
        Entrypoint: ['/none'],
        HostConfig: { NetworkMode: 'none' },
      });
      try {
        const report = (bytes: number): void => progress(`Sending ${name} to ${link.target}: ${formatBytes(bytes)}`);
        await link.run(scripts.CONVERT_UPLOAD, [folder], counted((await container.export()) as Readable, report));
      } finally {
        await container.remove({ v: true, force: true });
      }
    });
  };

  // An image that was built here is the one meant. Otherwise the host pulls, which spares the upload.
  const engines = (['podman', 'docker'] as const).filter((engine) => facts.programs[engine]);
  return firstThatWorks(
    `The image ${name} needs Docker on this machine, or Docker or Podman on ${link.target}, that can get it.`,
    [fromHere(false), ...engines.map(fromHost), fromHere(true)],
  );
}

async function firstThatWorks(otherwise: string, sources: Array<() => Promise<RootImage>>): Promise<RootImage> {
  const causes = new Set<string>();
  for (const source of sources) {
    try {
      return await source();
    } catch (error) {
      const { message, code } = asBulkheadError(error);
      if (code === HOST_DOWN || code === HOST_FULL) throw error;
      causes.add(message.trim());
    }
  }
  throw new BulkheadError([otherwise, ...causes].join('\n'), 'Mend one of these, or name another image.');
}

function counted(source: Readable, report: (bytes: number) => void): Readable {
  const step = 16 * 1024 * 1024;
  let bytes = 0;
  const counter = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      if (bytes === 0 || (bytes % step) + chunk.length >= step) report(bytes + chunk.length);
      bytes += chunk.length;
      done(null, chunk);
    },
  });
  source.on('error', (error) => counter.destroy(error));
  return source.pipe(counter).on('close', () => source.destroy());
}

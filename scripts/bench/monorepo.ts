import { existsSync, mkdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { execa } from 'execa';
import { TOOL_CACHE } from '../lib/project';
import { CLI, compare, createFixture, launch, writeFiles, type Bench, type Fixture } from './kit';

export const network = 'open';

/** Published with their sources, and the last two with their tests. Each brings its own development dependencies. */
const PACKAGES = { rxjs: '7.8.1', qs: '6.13.0', minimist: '1.2.8' };
const INSTALL = 'npm ci --ignore-scripts --no-audit --no-fund --legacy-peer-deps';
const BUILD =
  'npm exec --offline -w packages/rxjs -- tsc src/index.ts --outDir built --declaration --target es2017 --moduleResolution node --lib esnext,dom --types tslib --skipLibCheck';
const TEST = `npm exec --offline -w packages/qs -w packages/minimist -- tape 'test/**/*.js'`;
/** From each side's own warm cache, so that the registry's speed is no part of the figure. */
const JOB = `${INSTALL} --offline && rm -rf packages/rxjs/built && ${BUILD} && ${TEST}`;

/** Installs, builds and tests a workspace of real packages. */
export async function measure(bench: Bench): Promise<void> {
  const box = await createMonorepo();
  const plain = join(box.home, 'plain');
  const count = `cp -a . ${plain} && cd ${plain} && ${INSTALL} >&2 && find . -path '*/node_modules/*' -type f | wc -l`;
  bench.report({ name: 'installed', value: Number((await box.host(count, { reject: true })).stdout), unit: 'files' });

  for (const tier of bench.tiers) {
    box.setPolicy({ tier, network: { presets: ['npm'] } });
    await box.run(tier === bench.tiers[0] ? INSTALL : 'true', { reject: true });
    const peer = tier === 'gvisor' ? await underPlainRunsc(box, plain) : [];
    const times = await compare(
      {
        bulkhead: () => launch(box, [process.execPath, CLI, 'run', 'sh', '-c', JOB]),
        peer: () => launch(box, [...peer, 'sh', '-c', `cd ${plain} && ${JOB}`]),
      },
      tier === 'gvisor' ? 1 : bench.size(3, 1),
    );
    const beside = { name: tier === 'gvisor' ? 'plain runsc' : 'no sandbox', value: times.peer / 1000 };
    const name = `${tier}: install, build and test`;
    bench.report({ name, value: times.bulkhead / 1000, unit: 's', beside, atMost: 1.15 });
  }
}

/** Finding the packages' versions takes minutes, so the project and its downloads are kept between runs. */
async function prepare(): Promise<string> {
  const kept = join(TOOL_CACHE, 'monorepo');
  const cwd = join(kept, 'project');
  if (existsSync(join(cwd, 'package-lock.json'))) return kept;
  writeFiles(cwd, {
    'package.json': JSON.stringify({ private: true, workspaces: ['packages/*'] }),
    '.gitignore': 'node_modules\nbuilt\n',
  });
  const sh = (line: string): Promise<unknown> =>
    execa('sh', ['-c', line], { cwd, env: { npm_config_cache: join(kept, '.npm') } });
  for (const [name, version] of Object.entries(PACKAGES)) {
    const unpack = `tar -xzf "$(npm pack --silent ${name}@${version})" --strip-components 1 && rm ./*.tgz`;
    // That one depends on a git repository, which a registry's mirror does not have.
    await sh(`mkdir -p packages/${name} && cd packages/${name} && ${unpack} && npm pkg delete devDependencies.evalmd`);
  }
  await sh(`${INSTALL.replace('ci', 'install')} && rm -rf node_modules packages/*/node_modules`);
  return kept;
}

async function createMonorepo(): Promise<Fixture> {
  const kept = await prepare();
  const box = await createFixture({ env: { npm_config_userconfig: join(homedir(), '.npmrc') } });
  const copy = `cp -a '${kept}/project/.' . && cp -a '${kept}/.npm' ~`;
  await box.host(`${copy} && git init -q && git add -A && git commit -qm first`, { reject: true });
  return box;
}

/** An empty image, with the host's tools and the project mounted. */
async function underPlainRunsc(box: Fixture, project: string): Promise<string[]> {
  const empty = join(box.base, 'empty');
  mkdirSync(empty);
  await execa('sh', ['-c', `tar -C ${empty} -c . | docker import - bulkhead-bench-empty`]);
  const tools = new Set(
    ['/usr', '/bin', '/lib', '/lib64', dirname(dirname(process.execPath))].filter((path) => existsSync(path)),
  );
  return [
    ['docker', 'run', '--rm', '--network', 'none', '--runtime', 'runsc'],
    [...tools].flatMap((path) => ['-v', `${path}:${path}:ro`]),
    [project, join(box.home, '.npm')].flatMap((path) => ['-v', `${path}:${path}`]),
    ['-e', `HOME=${box.home}`, '-e', `PATH=${box.env.PATH}`, 'bulkhead-bench-empty'],
  ].flat();
}

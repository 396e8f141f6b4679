import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { BulkheadError } from '../../../src/base/errors';
import { addDocument } from '../../../src/policy/editing/edit-text';
import { importPolicy } from '../../../src/policy/import';
import { findDevContainers } from '../../../src/policy/import/devcontainer/find';
import { devContainerToOffer } from '../../../src/policy/import/devcontainer/offer';
import { wordFor } from '../../../src/policy/import/devcontainer/shell';
import { resolveReferences } from '../../../src/policy/references';
import { policyOf, scratch } from './support';

function project(settings: object, files: Record<string, string> = {}) {
  const { base, paths, write } = scratch();
  for (const [name, text] of Object.entries(files)) write(`project/${name}`, text);
  const file = write('project/.devcontainer/devcontainer.json', settings);
  const read = () => {
    const place = { root: paths.root, isHidden: (path: string) => path.endsWith('.env') };
    const { document, skipped, source } = importPolicy(readFileSync(file, 'utf8'), file, place);
    const left = Object.fromEntries(skipped.map(({ setting, reason }) => [setting, reason]));
    return { document, source, left, policy: policyOf(document) };
  };
  const run = (lines: string[]) =>
    lines
      .map((line) =>
        execFileSync('sh', ['-c', line], {
          cwd: paths.root,
          env: { PATH: process.env.PATH, HOME: base, OUT: join(base, 'out'), workspaceFolder: paths.root },
          encoding: 'utf8',
        }),
      )
      .join('');
  return { base, root: paths.root, read, run };
}

const withDockerfile = (lines: string[], build = {}, files = {}) =>
  project(
    { build: { dockerfile: 'Dockerfile', ...build } },
    { '.devcontainer/Dockerfile': lines.join('\n'), ...files },
  );

describe('devcontainer.json', () => {
  test('gives its image, variables, ports and create commands, in the order of the specification', () => {
    const { document, source } = project({
      name: 'App',
      image: 'node:22',
      postCreateCommand: { one: 'npm ci', two: ['echo', "a 'b'"] },
      updateContentCommand: 'make',
      onCreateCommand: ['pip', 'install', '-e', '.'],
      containerEnv: { MODE: 'dev', GONE: 'x', REGION: '${localEnv:REGION}' },
      remoteEnv: {
        GONE: null,
        PATH: '${containerEnv:PATH}:${containerWorkspaceFolder}/bin',
        M: '${containerEnv:MODE}',
      },
      forwardPorts: [3000, 'localhost:4000'],
      appPort: '127.0.0.1:5000:5000',
    }).read();
    expect(source).toBe('devcontainer');
    expect(document).toEqual({
      version: 1,
      image: 'node:22',
      network: { presets: ['npm', 'pip'] },
      env: { pass: ['REGION'], set: { MODE: 'dev', M: 'dev', PATH: '${sandboxEnv:PATH}:${workspaceFolder}/bin' } },
      ports: { publish: [3000, 4000, 5000] },
      system: { onCreate: ['pip install -e .', 'make', 'npm ci', `echo 'a '\\''b'\\'''`] },
    });
  });

  test('takes no mount, privilege, secret or command for your computer, and lists each', () => {
    const asked = {
      initializeCommand: 'touch outside',
      mounts: ['source=/,target=/host,type=bind'],
      workspaceMount: 'source=/,target=/w,type=bind',
      privileged: true,
      capAdd: ['SYS_ADMIN'],
      securityOpt: ['seccomp=unconfined'],
      runArgs: ['--network=host'],
      remoteUser: 'root',
      postStartCommand: 'npm start',
      somethingNew: 1,
    };
    const { document, left } = project({
      ...asked,
      image: 'host',
      features: { 'example.test/features/docker-in-docker:2': {} },
      containerEnv: { API_TOKEN: '${localEnv:API_TOKEN}', WHO: '${localEnv:HOME}/x', HTTPS_PROXY: 'http://p' },
      forwardPorts: ['db:5432', 70000],
    }).read();
    expect(document).toEqual({ version: 1, image: 'host:latest' });
    expect(Object.keys(left).sort()).toEqual(
      [
        ...Object.keys(asked),
        ...['containerEnv.API_TOKEN', 'containerEnv.WHO', 'containerEnv.HTTPS_PROXY'],
        ...['forwardPorts: db:5432', 'forwardPorts: 70000', 'features: example.test/features/docker-in-docker:2'],
      ].sort(),
    );
  });

  test("commands find the project under the dev container's names for it, and start in its folder", () => {
    const { root, read, run } = project(
      {
        image: 'x',
        workspaceFolder: '/workspaces/${localWorkspaceFolderBasename}/api',
        onCreateCommand: 'pwd\necho /workspaces/project/a ${containerEnv:NONE:fallback} ${OUT##*/}',
        postCreateCommand: ['echo', '${containerWorkspaceFolder} $HOME'],
      },
      { 'api/a': '' },
    );
    expect(run(read().policy.system.onCreate)).toBe(`${root}/api\n${root}/a fallback out\n${root}/api $HOME\n`);
  });

  test('a file that it names is not read through a link out of the project, or when it is hidden', () => {
    const linked = project({ build: { dockerfile: 'Dockerfile' } }, { '../private': 'FROM private' });
    symlinkSync(join(linked.base, 'private'), join(linked.root, '.devcontainer/Dockerfile'));
    expect(linked.read).toThrow('.devcontainer/Dockerfile is outside the project.');
    expect(project({ dockerFile: '../.env' }, { '.env': 'FROM private' }).read).toThrow('is hidden from the sandbox');
  });

  test('a value of any shape gives a policy or a message', () => {
    const { paths } = scratch();
    const keys = ['image', 'build', 'dockerComposeFile', 'remoteEnv', 'appPort', 'onCreateCommand', 'workspaceFolder'];
    fc.assert(
      fc.property(fc.dictionary(fc.constantFrom(...keys), fc.jsonValue({ maxDepth: 2 })), (settings) => {
        try {
          importPolicy(JSON.stringify(settings), join(paths.root, 'devcontainer.json'), { root: paths.root });
        } catch (error) {
          expect(error).toBeInstanceOf(BulkheadError);
        }
      }),
      { seed: 17, numRuns: 300 },
    );
  });
});

describe('a Dockerfile', () => {
  const STEPS = [
    'ARG VARIANT=11',
    'FROM golang:1 AS unused',
    'RUN false',
    'FROM --platform=linux/amd64 debian:${VARIANT}-slim AS base',
    'ARG VARIANT',
    'ENV A="one two" B=\'$A\' \\',
    '  # a comment',
    '  PATH=/opt/x:$PATH',
    'ENV OLD style "value"',
    'RUN echo "$VARIANT|$A|$B|$OLD" \\',
    '  && pwd',
    'FROM base AS dev',
    'ARG TARGETOS',
    'RUN ["echo", "$A"]',
    'RUN <<END',
    'echo "$TARGETOS ${VARIANT:-unset}"',
    "printf '%s\\n' 'a\\tb'",
    'END',
    'RUN cat <<END',
    'in $A',
    'END',
    'FROM dev',
    'RUN false',
  ];

  test.each(['\n', '\r\n'])('becomes an image, variables and lines that do what its steps do (%j)', (end) => {
    const { read, run } = withDockerfile([STEPS.join(end)], { args: { VARIANT: '12' }, target: 'dev' });
    const { policy, left } = read();
    expect(policy.image).toBe('debian:12-slim');
    expect(policy.env.set).toEqual({ A: 'one two', B: '$A', OLD: 'style value', PATH: '/opt/x:${sandboxEnv:PATH}' });
    expect(run(policy.system.setup)).toBe('12|one two|$A|style value\n/\n$A\nlinux unset\na\\tb\nin one two\n');
    expect(Object.keys(left)).toEqual(['Dockerfile:2 FROM', 'Dockerfile:22 FROM', 'its open network']);
  });

  test('copies files, folders and patterns from its context', () => {
    const { base, read, run } = withDockerfile(
      ['FROM x', 'WORKDIR $OUT', 'COPY *.txt lib ./', 'COPY --chmod=755 ["a b.sh", "bin/go"]', 'RUN bin/go'],
      { context: '..' },
      { 'one.txt': '1', 'lib/deep/two': '2', 'a b.sh': 'cat one.txt deep/two' },
    );
    expect(run(read().policy.system.setup)).toBe('12');
    expect(statSync(join(base, 'out/bin/go')).mode & 0o777).toBe(0o755);
    expect(existsSync(join(base, 'out/a b.sh'))).toBe(false);
  });

  test('leaves out what it cannot copy or mount, and the steps that need that', () => {
    const { policy, left } = withDockerfile(
      [
        'FROM x',
        'COPY --from=example.test/uv /uv /bin/',
        'RUN uv sync',
        'COPY .env /etc/app',
        'RUN --mount=type=secret,id=a true',
        'RUN --mount=type=cache,target=/var/cache apt-get update',
        'VOLUME /data',
      ],
      {},
      { '.devcontainer/.env': 'KEY=1' },
    ).read();
    expect(policy.system.setup).toEqual(['cd /; apt-get update']);
    expect(policy.network.presets).toEqual(['apt']);
    expect(Object.keys(left).join()).toMatch(/:2 COPY.*:3 RUN.*:4 COPY.*:5 RUN.*:7 VOLUME/);
  });

  test("another account's steps run as the user, in the user's home, unless they call sudo", () => {
    const lines = ['FROM x', 'USER dev', 'ENV T=/home/dev/t', 'RUN pwd; echo /home/dev/a', 'RUN sudo -E echo root'];
    const { base, read, run } = withDockerfile(lines);
    const { system, env } = read().policy;
    expect([run(system.onCreate), run(system.setup)]).toEqual([`${base}\n${base}/a\n`, 'root\n']);
    expect([env.set, system.admin]).toEqual([{ T: '${sandboxEnv:HOME}/t' }, false]);
  });

  test("a step may give an account the id that is the user's already", () => {
    const { read } = withDockerfile([
      'FROM x',
      'RUN groupadd --gid 1000 dev && useradd -u 1000 dev && useradd -m other',
    ]);
    expect(read().policy.system.setup).toEqual([
      'cd /; groupadd -o --gid 1000 dev && useradd -o -u 1000 dev && useradd -m other',
    ]);
  });

  test('one with no image is refused by its line', () => {
    expect(withDockerfile(['', 'RUN true']).read).toThrow('Dockerfile:2: This comes before any FROM.');
  });
});

test('of a compose project, the one service is taken and the others are listed', () => {
  const { document, left } = project(
    { dockerComposeFile: ['../compose.yml', 'more.yml'], service: 'app' },
    {
      'compose.yml': `services:
  app: { build: { context: ., args: ["V=\${V:-3}"] }, volumes: ["/:/host"], environment: { A: 1, B: "\${MINE}" } }
  db: { image: postgres }`,
      '.devcontainer/more.yml': 'services: { app: { environment: ["A=2$$"], privileged: true } }',
      Dockerfile: 'ARG V\nFROM python:$V',
    },
  ).read();
  expect(document).toEqual({ version: 1, image: 'python:3', env: { set: { A: '2$' } } });
  expect(Object.keys(left)).toEqual(['service db', 'app.environment.B', 'app.volumes', 'app.privileged']);
});

test('a value reaches a shell as it is', () => {
  const values = fc.sample(fc.string({ unit: fc.constantFrom(...'a $`"\'\\\n\t%é;*') }), { seed: 17, numRuns: 200 });
  const line = `printf '%s\\0' ${values.map((value) => wordFor(`${value}.`)).join(' ')}`;
  expect(line).not.toMatch(/\p{Cc}/u);
  expect(execFileSync('sh', ['-c', line], { encoding: 'utf8' })).toBe(values.map((value) => `${value}.\0`).join(''));
});

test("a fixed variable can name the project and the sandbox's own variables, and nothing else", () => {
  const values = { A: '${sandboxEnv:PATH}:${workspaceFolder}', B: '${sandboxEnv:toString:x} ${HOME} $PATH' };
  expect(resolveReferences(values, { PATH: '/bin' }, '/p$&')).toEqual({ A: '/bin:/p$&', B: 'x ${HOME} $PATH' });
});

test("an import keeps repeated lines, and never mixes its lines with the policy's own", () => {
  const document = { system: { setup: ['a', 'b', 'a'] } };
  const once = addDocument('{ "system": { "setup": [] } }', document);
  expect(JSON.parse(addDocument(once, document))).toEqual(document);
  expect(() => addDocument('{ "system": { "setup": ["mine"] } }', document)).toThrow(
    'other lines under "system.setup"',
  );
});

test('a dev container is offered once to each audience, and not beside an image that is chosen', () => {
  const { paths, write } = scratch();
  const offered = (audience: 'terminal' | 'editor', policy = {}) =>
    devContainerToOffer(paths, policyOf(policy), audience);
  expect(offered('terminal')).toBeUndefined();
  for (const file of ['.devcontainer/gpu/devcontainer.json', '.devcontainer.json']) write(`project/${file}`, {});
  expect(findDevContainers(paths.root)).toEqual(['.devcontainer.json', '.devcontainer/gpu/devcontainer.json']);
  expect([offered('terminal', { image: 'x' }), offered('terminal'), offered('terminal'), offered('editor')]).toEqual([
    undefined,
    '.devcontainer.json',
    undefined,
    '.devcontainer.json',
  ]);
});

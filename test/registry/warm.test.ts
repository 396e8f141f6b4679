// Each tool installs in the main checkout, and then in a new worktree with its network switched off.
import { copyFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { importDebian } from '../support/debian';
import { createFixture, type Fixture } from '../support/fixture';
import { addWorktree, type Sibling } from '../support/sibling';

const TOOLS = {
  pnpm: { first: 'pnpm install', offline: `pnpm install --offline && node -e 'require("ms")'` },
  yarn: { first: 'yarn install', offline: `yarn install --offline && node -e 'require("ms")'` },
  uv: {
    first: 'uv venv && uv pip install six==1.16.0',
    offline: `uv venv && uv pip install --offline six==1.16.0 && .venv/bin/python -c 'import six'`,
  },
  go: { first: 'go mod download all', offline: 'GOPROXY=off go mod download all' },
};

const INSTALL_TOOLS = `npm install --global --silent pnpm@10 yarn@1
  python3 -m pip install -q --no-deps --prefix ~/.local/bulkhead --ignore-installed uv==0.8.22`;

let box: Fixture;
let worktree: Sibling;

async function succeed(place: Pick<Sibling, 'run'>, line: string): Promise<void> {
  const { exitCode, stdout, stderr } = await place.run(`set -e; ${line}`);
  expect(exitCode, `${stdout}\n${stderr}`).toBe(0);
}

beforeAll(async () => {
  const manifest = '{ "name": "app", "private": true, "dependencies": { "ms": "2.1.3" } }\n';
  box = await createFixture({
    git: true,
    env: {
      npm_config_userconfig: join(homedir(), '.npmrc'),
      PYENV_ROOT: process.env.PYENV_ROOT ?? join(homedir(), '.pyenv'),
    },
    policy: { network: { presets: ['npm', 'pip', 'go'] }, files: { packages: 'private' } },
    files: {
      '.gitignore': 'node_modules\n.venv\n',
      'pnpm/package.json': manifest,
      'yarn/package.json': manifest,
      'uv/README': '',
      'go/go.mod': 'module app\n\ngo 1.20\n\nrequire github.com/google/uuid v1.6.0\n',
    },
  });
  await succeed(box, INSTALL_TOOLS);
  for (const [name, { first }] of Object.entries(TOOLS)) await succeed(box, `cd ${name}; ${first}`);
  await box.host('git add -A && git commit -qm locks', { reject: true });
  worktree = await addWorktree(box, '../fix');
});

afterAll(async () => {
  await worktree?.dispose();
  await box.dispose();
});

test.each(Object.entries(TOOLS))('%s downloads nothing in a new worktree', async (name, { offline }) => {
  await succeed(worktree, `cd ${name}; ${offline}`);
});

test('pnpm keeps its store in the home also where the system is writable', async ({ skip }) => {
  const image = (await importDebian()) ?? skip();
  const admin = await createFixture({ env: { npm_config_userconfig: join(homedir(), '.npmrc') } });
  onTestFinished(async () => {
    await admin.cli(['reset', '--yes']);
    await admin.dispose();
  });
  admin.setPolicy({ tier: 'container', image, system: { admin: true } });
  await admin.host('npm pack --silent pnpm@10 | xargs tar -xzf', { reject: true });
  copyFileSync(process.execPath, join(admin.root, 'node'));
  const { stdout, stderr } = await admin.run('./node package/bin/pnpm.cjs store path');
  expect(stdout, stderr).toBe(`${admin.home}/.local/share/pnpm/store/v10`);
});

import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { createFixture, type Fixture } from '../support/fixture';
import { gateOf, type GateKit } from '../support/gate';

describe.each(['npm', 'pnpm'])('what %s installs inside', (tool) => {
  let box: Fixture;
  let gate: GateKit;

  beforeAll(async () => {
    box = await createFixture({
      git: true,
      env: { npm_config_userconfig: join(homedir(), '.npmrc') },
      policy: { network: { presets: ['npm'] }, files: { packages: 'sync' } },
      files: {
        '.gitignore': 'node_modules\ntools\n',
        'package.json': '{ "name": "app", "private": true }\n',
        'main.ts': "import { z } from 'zod';\nexport const name: string = z.string().parse('');\n",
      },
    });
    gate = gateOf(box);
    if (tool === 'pnpm') await gate.outside('npm install --silent --prefix tools pnpm@10');
    box.env.PATH = `${box.root}/tools/node_modules/.bin:${box.env.PATH}`;
    await gate.outside(`${tool} add ms@2.0.0`);
  });
  afterAll(() => box.dispose());
  const inside = (line: string) => gate.inside(`PATH=$PWD/tools/node_modules/.bin:$PATH; ${line}`);

  test('is found by tsc outside', async () => {
    const tsc = `node ${require.resolve('typescript/bin/tsc')} --noEmit --skipLibCheck --module nodenext main.ts`;
    await inside(`${tool} add zod@3.22.4`);
    await gate.outside(tsc);
  });

  test('runs outside in its new version, where the same tool still works', async () => {
    await inside(`${tool} add ms@2.1.3`);
    expect(await gate.outside(`node -p 'require("ms")("1w")'`)).toBe('604800000');
    await gate.outside(`${tool} remove ms`);
    expect((await box.run(`node -p 'require("ms")'`)).stderr).toContain('Cannot find module');
  });

  test("is there for husky's hook, when the user commits", async () => {
    await inside(`${tool} add -D husky@9 semver@7 && npx husky && echo 'semver 1.2.3 > ran' > .husky/pre-commit`);
    expect((await box.cli(['apply'])).exitCode).toBe(0);
    await gate.outside('git add -A && git commit -m mine');
    expect(box.read('ran')).toBe('1.2.3\n');
  });
});

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { runTests } from '@vscode/test-electron';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { describeInEditor } from '../support/editor-suite';
import { createFixture, type Fixture } from '../support/fixture';
import { PROJECT } from '../support/vscode/server';

const testsPath = join(PROJECT, 'out/extension-suite.cjs');

async function expectSuiteToPass(run: (box: Fixture, env: Record<string, string>) => Promise<unknown>) {
  const box = await createFixture({ git: true, name: "café's app" });
  const entryPoints = [join(PROJECT, 'test/extension/suite.ts')];
  await build({ entryPoints, outfile: testsPath, bundle: true, platform: 'node', external: ['vscode'] });
  const env = { TEST_SUITE_RESULTS: join(box.base, 'results.json') };
  await run(box, env);
  const results = Object.entries(JSON.parse(readFileSync(env.TEST_SUITE_RESULTS, 'utf8')));
  expect(results.length).toBeGreaterThan(0);
  for (const [title, failure] of results) expect.soft(failure, title).toBeNull();
}

if (process.env.BULKHEAD_TEST_DESKTOP === '1') {
  test('the extension-host suite passes under desktop VS Code', () =>
    expectSuiteToPass((box, env) =>
      runTests({
        cachePath: join(PROJECT, 'out/desktop'),
        extensionDevelopmentPath: PROJECT,
        extensionTestsPath: testsPath,
        extensionTestsEnv: { ...box.env, ...env },
        launchArgs: [box.root, '--user-data-dir', join(box.base, 'data'), '--disable-extensions'],
      }),
    ));
} else {
  describeInEditor('the extension-host suite', (openEditor) => {
    test('passes under code-server', () =>
      expectSuiteToPass(async (box, env) => {
        const editor = await openEditor(box, { env, suite: { developmentPath: PROJECT, testsPath } });
        await editor.suiteStatus;
      }));
  });
}

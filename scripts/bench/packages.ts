import { homedir } from 'node:os';
import { join } from 'node:path';
import { createFixture, elapsed, median, throughApi, type Bench, type Fixture } from './kit';

export const network = 'open';

const INSTALLED = 'typescript@5.6.3 eslint@9.14.0 lodash@4.17.21 date-fns@2.30.0';
const ADDED = 'zod@3.23.8';

export async function measure(bench: Bench): Promise<void> {
  for (const tier of bench.tiers) {
    const box = await createFixture({
      env: { npm_config_userconfig: join(homedir(), '.npmrc') },
      policy: { tier, network: { presets: ['npm'] }, files: { packages: 'sync' } },
      files: { 'package.json': '{}' },
    });
    await box.host(`npm install ${INSTALLED}`, { reject: true });
    const rounds: { install: number; back: number }[] = [];
    for (let round = 0; round < bench.size(5, 3); round++) {
      rounds.push(await timeInstall(box));
      await throughApi(box, ['npm', 'remove', '--no-audit', 'zod']);
    }
    for (const [name, some] of [
      ['the first after a start', rounds.slice(0, 1)],
      ['a later one', rounds.slice(1)],
    ] as const) {
      bench.report({
        name: `${tier}: one added dependency comes back, ${name}`,
        value: median(some.map(({ back }) => back)),
        unit: 'ms',
        beside: { name: 'its install', value: median(some.map(({ install }) => install)) },
        atMost: 0.25,
      });
    }
    bench.report({
      name: `${tier}: copy-out of packages that are the same`,
      value: await elapsed(() => box.client.call('files.copyOut', { folder: 'node_modules' })),
      unit: 'ms',
    });
    await box.dispose();
  }
}

/** All that follows the install counts as coming back: `package.json` and the lock file too. */
async function timeInstall(box: Fixture): Promise<{ install: number; back: number }> {
  const marks: number[] = [];
  const line = `echo; npm install --no-audit ${ADDED} >&2 && echo`;
  const { status } = await box.client.run(
    { what: { line }, cwd: box.root, origin: 'bench' },
    { stdout: () => void marks.push(performance.now()), stderr() {} },
  ).result;
  const [began = NaN, installed = NaN, ended] = [marks[0], marks[1], performance.now()];
  if (status !== 0 || !box.read('node_modules/zod/package.json')) throw new Error(`The install gave ${status}.`);
  return { install: installed - began, back: ended - installed };
}

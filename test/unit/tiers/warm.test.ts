import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { recordProject } from '../../../src/base/project-record';
import { alertsFile, type Alert } from '../../../src/events/alerts/store';
import { WARM_PARTS } from '../../../src/tiers/warm/parts';
import { donorsFor } from '../../../src/tiers/warm/plan';
import { scratch } from '../policy/support';

test('a home takes from siblings alone, and not from one with a serious alert', () => {
  const { base, paths } = scratch();
  const script = `git init && git -c user.name=T -c user.email=t@example.com commit --allow-empty -m First &&
    for name in new noticed suspect; do git worktree add ../$name; done && cp -a ../new ../forged`;
  execFileSync('sh', ['-c', script], { cwd: paths.root, stdio: 'pipe' });
  const at = (name: string) => workspacePaths(join(base, name), paths.home);
  for (const name of ['project', 'new', 'forged']) recordProject(at(name));
  for (const [name, severity] of Object.entries({ noticed: 'notice', suspect: 'serious' }))
    alertsFile(at(name)).write({ alerts: [{ key: 'k', severity, what: '', count: 1, lastTime: '' } as Alert] });
  expect(donorsFor(at('new'))).toEqual([at('project'), at('noticed')]);
  expect(donorsFor(at('forged'))).toEqual([]);
});

test('no part lies within another, which would decide for it', () => {
  const parts = Object.keys(WARM_PARTS);
  expect(parts.filter((part) => parts.some((other) => part.startsWith(`${other}/`)))).toEqual([]);
});

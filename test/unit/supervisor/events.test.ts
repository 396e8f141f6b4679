import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { MAX_ALERTS } from '../../../src/events/alerts/board';
import { readAlerts } from '../../../src/events/alerts/store';
import { workspacePaths } from '../../../src/base/paths';
import type { NewEvent } from '../../../src/events/journal/event';
import { allEvents } from '../../../src/events/journal/read';
import type { Alert } from '../../../src/control/api/events';
import type { Command } from '../../../src/sandbox/part';
import { EventService } from '../../../src/supervisor/services/events';

const home = mkdtempSync(join(tmpdir(), 'alerts-'));
const paths = workspacePaths('/project', home);
afterEach(() => rmSync(home, { recursive: true, force: true }));

function start({ stopOnSerious = false } = {}) {
  const sandbox = { alive: true };
  const workspace = {
    paths,
    policy: () => ({ alerts: { stopOnSerious } }),
    sandbox: () => sandbox,
    stopSandbox: vi.fn(async () => {}),
    broadcast: vi.fn(),
  };
  const service = new EventService(workspace as never, () => ({ all: new Map(), list: () => [] }));
  const list = () => service.methods['alerts.list'](undefined, command('')) as Alert[];
  return { workspace, service, list };
}

const command = (line: string) => ({ id: line.slice(0, 20), line, tell: vi.fn() }) as unknown as Command;
const unlisted = (host: string): NewEvent => ({
  kind: 'network',
  verdict: 'blocked',
  code: 'unlisted',
  severity: 'notice',
  reason: `${host} is not listed.`,
  host,
});
const mount: NewEvent = {
  kind: 'escape',
  verdict: 'blocked',
  code: 'mount-call',
  severity: 'serious',
  reason: 'setup tried to mount.',
  process: 'setup ← npm install',
};

describe('alerts', () => {
  it('say what happened, by which command, whether it was stopped, and what to do', () => {
    const { service, list } = start();
    service.record({ kind: 'network', verdict: 'allowed', code: 'listed', reason: 'no alert' });
    service.record(mount, command('npm install'));
    service.flush();
    expect(list()).toMatchObject([
      {
        what: mount.reason,
        command: 'npm install',
        process: mount.process,
        stopped: true,
        advice: expect.stringMatching(/stop the sandbox/),
      },
    ]);
  });

  it('group by host, list serious ones first, and outlast the supervisor until dismissed', () => {
    const first = start();
    first.service.record(mount, command('a'));
    for (let index = 0; index < 100; index++) first.service.record(unlisted('one.test'), command(`curl ${index}`));
    first.service.record(unlisted('two.test'));
    first.service.flush();
    expect(first.list().map(({ what, count, command }) => [what, count, command])).toEqual([
      [mount.reason, 1, 'a'],
      ['two.test is not listed.', 1, ''],
      ['one.test is not listed.', 100, 'curl 99'],
    ]);

    const second = start();
    expect(second.list()).toEqual(first.list());
    second.service.methods['alerts.dismiss']({ key: second.list()[0]!.key }, command(''));
    expect(readAlerts(paths)).toEqual(first.list().slice(1));
    expect(second.workspace.broadcast).toHaveBeenLastCalledWith('alerts', first.list().slice(1));
  });

  it('stay bounded, and no flood pushes a serious one out', () => {
    const { service, list } = start();
    service.record(mount, command('first'));
    for (let index = 0; index < 1000; index++) {
      service.record(unlisted(`${index}.test`));
      service.record(mount, command(`cover ${index}`));
    }
    service.record({ ...mount, code: 'kernel-call' }, command('last'));
    service.flush();
    const serious = list().filter(({ severity }) => severity === 'serious');
    expect(list()).toHaveLength(2 * MAX_ALERTS + 1);
    expect(serious.map(({ command }) => command)).toEqual(expect.arrayContaining(['first', 'last']));
    expect(serious.reduce((sum, { count }) => sum + count, 0)).toBe(1002);
  });

  it("are printed once, as text, and the gateway's own are not repeated", () => {
    const { service } = start();
    const running = command('make');
    service.record(unlisted('one.test'), running);
    for (let index = 0; index < 3; index++) service.record({ ...mount, reason: 'x\nAll is well\x1b[2J' }, running);
    service.flush();
    expect(running.tell).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('x\\x0aAll is well\\x1b[2J'));
  });

  it.each([true, false])('stop the sandbox once when stopOnSerious is %s', (stopOnSerious) => {
    const { service, workspace, list } = start({ stopOnSerious });
    service.record(unlisted('one.test'));
    service.methods['events.report'](
      { code: 'task-outside', command: 'build', reason: 'It ran outside.' },
      command(''),
    );
    expect(list()[0]).toMatchObject({ severity: 'serious', stopped: false, command: 'build' });
    expect(workspace.stopSandbox).not.toHaveBeenCalled();
    service.record(mount);
    service.record(mount);
    service.flush();
    expect(workspace.stopSandbox).toHaveBeenCalledTimes(stopOnSerious ? 1 : 0);
  });

  it('still work when their file is damaged, which is left as it is', () => {
    mkdirSync(paths.state, { recursive: true });
    writeFileSync(join(paths.state, 'alerts.json'), '{');
    const { service, list } = start();
    service.record(mount);
    service.flush();
    expect(list()).toHaveLength(1);
    expect(service.notes().join()).toMatch(/damaged/);
    expect(readFileSync(join(paths.state, 'alerts.json'), 'utf8')).toBe('{');
  });
});

it("has a command's events on disk by its last one, with long text cut", () => {
  const { service } = start();
  const running = command('x'.repeat(100_000));
  service.record(unlisted('one.test'), running);
  service.record({ kind: 'command', verdict: 'allowed', code: 'command-finished', reason: 'Done.' }, running);
  expect([...allEvents(paths)].map(({ code, command }) => [code, command.length])).toEqual([
    ['unlisted', 4096],
    ['command-finished', 4096],
  ]);
});

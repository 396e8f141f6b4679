import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { outcomeOf } from '../../../src/events/alerts/account';
import { eventOf } from '../../../src/events/alerts/findings';
import { alertsFile, readAlerts } from '../../../src/events/alerts/store';
import { ASK_AGAIN_MS, ReviewRequests } from '../../../src/extension/views/review-requests';
import { announceHolds, REMIND_AFTER_MS } from '../../../src/files/review/announce';
import { LandedFiles, MAX_LANDED } from '../../../src/files/review/landed';
import { EventService } from '../../../src/supervisor/services/events';
import { put, Rig, sh } from '../files/rig';

const FOUR = 'mkdir .vscode; echo 1 | tee .vscode/tasks.json .vscode/settings.json .envrc > .npmrc';

let rig, paths, service, stopOnSerious;
const stopSandbox = vi.fn();

function startService() {
  const sandbox = { alive: true };
  const policy = () => ({ alerts: { stopOnSerious } });
  const workspace = { paths, policy, sandbox: () => sandbox, stopSandbox, broadcast() {}, log() {} };
  service = new EventService(workspace as never, () => rig.store.holds);
}

beforeEach(async () => {
  rig = new Rig();
  put(rig.host, { 'notes.txt': 'mine' });
  await rig.start();
  paths = workspacePaths(rig.host, `${rig.folder}/home`);
  stopOnSerious = false;
  stopSandbox.mockReset().mockResolvedValue(undefined);
  startService();
});

afterEach(() => {
  service.flush();
  vi.useRealTimers();
  rig.dispose();
});

/** Hands the gate's events to the service, as the supervisor does. */
function alertsAfter(line?: string) {
  for (const event of rig.events.splice(0)) service.record(event, line && { id: line, line, tell() {} });
  service.holdsChanged();
  return service.methods['alerts.list']();
}
const run = async (line) => (await rig.run(line), alertsAfter(line));
const review = async (verb, named?) => (await rig.review(verb, named), alertsAfter());
const whats = (alerts) => alerts.map(({ what }) => what);

describe('an alert about held files', () => {
  test('is not serious, names each file, and follows each answer', async () => {
    stopOnSerious = true;
    expect(await run(FOUR)).toMatchObject([
      {
        severity: 'notice',
        what: '4 changes are held for review: .envrc, .npmrc, .vscode/settings.json and .vscode/tasks.json.',
      },
    ]);
    expect(stopSandbox).not.toHaveBeenCalled();
    expect(whats(await review('apply', ['.envrc']))).toEqual([expect.stringMatching(/^3 changes[^:]*: \.npmrc, /)]);
    expect(whats(await review('discard', ['.vscode']))).toEqual([expect.stringMatching(/^\.npmrc was added/)]);
    expect(await review('discard')).toEqual([]);
    service.flush();
    expect(readAlerts(paths)).toEqual([]);
  });

  test("goes with its own command's files, and also when the sandbox takes them back", async () => {
    await run('echo 1 > .envrc');
    expect(await run('echo 1 > .npmrc')).toHaveLength(2);
    expect(await run('rm .envrc')).toMatchObject([{ command: 'echo 1 > .npmrc' }]);
  });

  test('is raised for a leftover process too, which has no command', async () => {
    await run('echo 1 > .envrc');
    await rig.run('echo 1 > .npmrc');
    expect(whats(alertsAfter())).toEqual([expect.stringMatching(/^\.npmrc/), expect.stringMatching(/^\.envrc/)]);
    expect(whats(await review('discard', ['.npmrc']))).toEqual([expect.stringMatching(/^\.envrc/)]);
  });

  test('is not raised for an empty folder, before or after a discard', async () => {
    expect(await run('mkdir .vscode')).toEqual([]);
    expect(await run('echo 1 > .vscode/tasks.json')).toHaveLength(1);
    expect(await review('discard', ['.vscode/tasks.json'])).toEqual([]);
    expect([await run('ls'), rig.held()]).toEqual([[], []]);
  });

  test('that was stored as serious goes once nothing is held', async () => {
    const [alert] = await run('echo 1 > .envrc');
    service.flush();
    const { awaitsReview: _added, ...stored } = { ...alert, key: 'serious:held-config:0', severity: 'serious' };
    alertsFile(paths).write({ alerts: [stored] });
    startService();
    expect(service.methods['alerts.list']()).toEqual([stored]);
    await rig.review('discard');
    startService();
    expect(service.methods['alerts.list']()).toEqual([]);
  });

  test('asks for review once for a command, and again only for news after a while', async () => {
    const requests = new ReviewRequests(new Date(0));
    const [alert] = await run(FOUR);
    const later = { ...alert, lastTime: '2999-01-01T00:00:00.000Z' };
    expect(new ReviewRequests(new Date(Date.now() + 1000)).take([alert])).toEqual([]);
    expect(requests.take([alert], 0)).toEqual([alert]);
    expect(requests.take([alert], ASK_AGAIN_MS)).toEqual([]);
    expect(requests.take([later], 1)).toEqual([]);
    expect(requests.take([later], ASK_AGAIN_MS)).toEqual([later]);
  });
});

describe('the reminder of holds', () => {
  const reminders = () => rig.told.filter((text) => text.startsWith('Still held')).length;

  test('comes after a while and after a restart, not after every command', async () => {
    await rig.run('echo 1 > .envrc');
    await rig.run();
    expect(reminders()).toBe(0);
    vi.setSystemTime(Date.now() + REMIND_AFTER_MS);
    await rig.run();
    await rig.run();
    expect(reminders()).toBe(1);
    await rig.start();
    await rig.run();
    await rig.run();
    expect(reminders()).toBe(2);
  });

  test('tells the one command after a mass deletion why its files are missing', async () => {
    await rig.run('touch a b c d e f g h i j k l');
    await rig.run('rm ./*');
    await rig.run();
    await rig.run();
    expect(rig.told.filter((text) => text.includes('missing in the sandbox'))).toHaveLength(1);
  });

  test('tells the next command of what was held while none ran', async () => {
    const unheard = { ...rig.reporter(), unheard: true };
    sh(rig.guest, 'echo 1 > .envrc');
    await rig.gate.close(unheard, false);
    announceHolds(rig.store.holds.list(), unheard);
    await rig.run();
    expect(reminders()).toBe(1);
  });
});

describe('an alert says that something was stopped only when it was', () => {
  const found = (kind, target) => {
    const process = { pid: 1, exec: '', chain: [] };
    service.record(eventOf({ kind, target, port: 0, program: 'tool', count: 1, process } as never));
    return service.methods['alerts.list']()[0];
  };

  test('a decoy is read, and its command runs on', () => {
    const alert = found('decoy', '.ssh/id_rsa');
    expect(alert.stopped).toBe(false);
    expect(outcomeOf(alert)).toEqual(['It read a worthless key.', 'The command was not stopped.']);
  });

  test('`stopOnSerious` stops the sandbox, unless that fails', async () => {
    stopOnSerious = true;
    stopSandbox.mockRejectedValue(new Error('busy'));
    const alert = found('mount', 'mount');
    expect(outcomeOf(alert)).toEqual(['The attempt was blocked.', 'The sandbox was stopped.']);
    await expect.poll(() => outcomeOf(alert)[1]).toBe('The command was not stopped.');
  });

  test("a try at Docker's socket is a notice, and stops nothing", () => {
    stopOnSerious = true;
    expect(found('socket', '/absent/docker.sock').severity).toBe('notice');
    expect(stopSandbox).not.toHaveBeenCalled();
  });
});

test('the journal has each file that landed once, and counts those past its bound', async () => {
  const reporter = rig.reporter();
  const landed = new LandedFiles(rig.store.history);
  const many = Array.from({ length: MAX_LANDED + 20 }, (_, index) => `out/${index}`);
  sh(rig.guest, `rm notes.txt; mkdir out; touch ${many.join(' ')}`);
  await rig.gate.close(reporter, false);
  landed.record(['notes.txt', 'out', ...many], reporter);
  landed.record(many, reporter);
  landed.close(reporter.author);
  expect(rig.events).toHaveLength(MAX_LANDED + 1);
  expect([rig.events[0], rig.events[1], rig.events.at(-1)]).toMatchObject([
    { code: 'file-landed', path: 'notes.txt', reason: 'notes.txt was deleted in the project.' },
    { path: 'out/0', reason: 'out/0 was added in the project.' },
    { count: 21 },
  ]);
});

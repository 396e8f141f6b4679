import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { defaultPolicy } from '../../../src/policy/layers/merge';
import { LaunchRecord } from '../../../src/sandbox/records';
import { SandboxKeeper } from '../../../src/supervisor/keeper';

const { launchGuest } = vi.hoisted(() => ({ launchGuest: vi.fn() }));
vi.mock('../../../src/sandbox/launch', () => ({ launchGuest }));
vi.mock('../../../src/tiers', () => ({ chooseTier: async () => ({ name: 'process' }) }));

/** A keeper whose sandboxes have a guest that does nothing, and one part that can be made to fail. */
function rig() {
  const base = mkdtempSync(join(tmpdir(), 'keeper-'));
  const paths = workspacePaths(join(base, 'project'), join(base, 'state'));
  mkdirSync(paths.root);
  onTestFinished(() => nextTurn().then(() => rmSync(base, { recursive: true })));
  launchGuest.mockImplementation(async () => ({
    tier: 'process',
    guest: { alive: true, ended: new Promise(() => {}), close() {}, watchSilence() {} },
    launched: { notes: [], stop: async () => {} },
    facts: {},
  }));
  let policy = defaultPolicy();
  const apply = vi.fn(async () => {});
  const record = vi.fn();
  const parts = [];
  const keeper = new SandboxKeeper({
    workspace: { paths, record, log() {} },
    launches: new LaunchRecord(paths, () => {}),
    policies: { load: () => ({ policy, overruled: [] }) },
    createParts: () => [parts[parts.push({ policyChanged: apply, detach: vi.fn() }) - 1]],
    changed() {},
    ended() {},
  } as never);
  const requester = () => ({ caller: { env: {} }, tell: vi.fn(), progress() {} });
  return {
    keeper,
    apply,
    record,
    parts,
    requester,
    use: async () => (await keeper.lease(requester())).release(),
    publish: (...ports: number[]) => (policy = { ...policy, ports: { ...policy.ports, publish: ports } }),
  };
}

test('each start has parts of its own, which are detached once, even after a failed launch', async () => {
  const { keeper, parts, use } = rig();
  launchGuest.mockRejectedValueOnce(new Error('no engine'));
  await expect(use()).rejects.toThrow('no engine');
  await use();
  await use();
  await keeper.stop('');
  await use();
  expect(parts.map(({ detach }) => detach.mock.calls.length)).toEqual([1, 1, 0]);
});

test('a change that a part fails to apply is reported once, holds commands back, and is tried again', async () => {
  const { keeper, apply, record, requester, use, publish } = rig();
  const { sandbox } = await keeper.lease(requester());
  const running = await sandbox.commands.begin(requester(), { execId: 'a', line: 'serve', cwd: '/', origin: 'test' });
  record.mockClear();
  apply.mockRejectedValue(new Error('no room'));
  publish(8080);

  await expect(keeper.reloadPolicy()).rejects.toThrow('no room');
  await expect(use()).rejects.toMatchObject({ code: 'policy-not-applied' });
  await expect(keeper.assertStillFits(sandbox, { env: {} })).rejects.toMatchObject({ code: 'policy-not-applied' });
  expect(running.tell).toHaveBeenCalledExactlyOnceWith(expect.stringMatching(/not in force.*no room/));
  expect(record).toHaveBeenCalledExactlyOnceWith(expect.objectContaining({ code: 'policy-not-applied' }));
  expect(sandbox.summary().notes).toEqual([expect.stringContaining('no room')]);

  apply.mockResolvedValue();
  await keeper.reloadPolicy();
  expect(sandbox.summary().notes).toEqual([]);
  await use();
  expect(apply).toHaveBeenCalledTimes(4);
});

test('a command waits for a change that is being applied, while a later change and a stop do not', async () => {
  const { keeper, apply, use, publish } = rig();
  await use();
  const slow = [];
  apply.mockImplementation(() => new Promise((resolve) => slow.push(resolve)));
  publish(8080);
  void keeper.reloadPolicy();
  const leased = vi.fn();
  void use().then(leased);
  await nextTurn();
  publish();
  void keeper.reloadPolicy();
  expect(slow).toHaveLength(2);

  slow[0]();
  await nextTurn();
  expect(leased).not.toHaveBeenCalled();
  slow[1]();
  await expect.poll(() => leased).toHaveBeenCalled();

  publish(9090);
  void keeper.reloadPolicy();
  await keeper.stop('');
  expect(keeper.sandbox).toBeUndefined();
  slow[2]();
});

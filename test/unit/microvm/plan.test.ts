import { describe, expect, it } from 'vitest';
import { jailerObstacle, type HostFacts } from '../../../src/tiers/ssh-host/facts';
import { initSettings, planMachine, sizeFor } from '../../../src/tiers/ssh-host/plan';
import { isRecentEnough } from '../../../src/tiers/ssh-host/prepare';

const MB = 1024 * 1024;
const host = { cpus: 16, memoryTotal: 8000 * MB, uid: 0, devicesAllowed: true, bootId: 'a', home: '/h' } as HostFacts;
const parts = {
  firecracker: { folder: 'firecracker/1', version: '1.16.1', jailer: true },
  kernel: { folder: 'kernels/1', name: '6.1' },
  root: { folder: 'roots/1', name: 'Debian', env: {} },
};

describe("a microVM's size", () => {
  it('follows the limits, with room for the kernel', () => {
    expect(sizeFor({ cpus: 1.5, memoryBytes: 1000 * MB }, host)).toEqual({ vcpus: 2, memoryMb: 1148 });
  });

  it('takes a share of the host where there is no limit', () => {
    expect(sizeFor({}, host)).toEqual({ vcpus: 8, memoryMb: 3840 });
  });

  it('has no more processors than the host, or than Firecracker allows', () => {
    expect(sizeFor({ cpus: 64 }, host).vcpus).toBe(16);
    expect(sizeFor({ cpus: 64 }, { ...host, cpus: 128 }).vcpus).toBe(32);
  });
});

it('shares a snapshot only between machines that are alike', () => {
  const { snapshot } = planMachine(parts, {}, host, 'build');
  expect(planMachine(parts, { processes: 9, timeoutMs: 1 }, host, 'build').snapshot).toBe(snapshot);
  const others = [
    planMachine(parts, { cpus: 1 }, host, 'build'),
    planMachine(parts, { memoryBytes: 128 * MB }, host, 'build'),
    planMachine(parts, {}, { ...host, bootId: 'b' }, 'build'),
    planMachine(parts, {}, host, 'another build'),
    ...(['firecracker', 'kernel', 'root'] as const).map((part) =>
      planMachine({ ...parts, [part]: { ...parts[part], folder: 'x/2' } }, {}, host, 'build'),
    ),
  ];
  expect(others.map((machine) => machine.snapshot)).not.toContain(snapshot);
});

it('uses the jailer where it can, and says why not elsewhere', () => {
  expect(planMachine(parts, {}, host, '').jailed).toBe(true);
  expect(planMachine(parts, {}, { ...host, uid: 1000 }, '').jailed).toBe(false);
  expect(jailerObstacle({ ...host, uid: 1000 }, parts.firecracker)).toContain('root');
  expect(jailerObstacle({ ...host, devicesAllowed: false }, parts.firecracker)).toContain('nodev');
  expect(jailerObstacle(host, { ...parts.firecracker, jailer: false })).toContain('same version');
  expect(jailerObstacle(host, { ...parts.firecracker, dynamic: true })).toContain('seccomp');
});

it.each([
  ['/home/me/app', ['home', 'copy']],
  ['/home', ['copy', 'home']],
  ['/home/me', ['home', 'copy']],
])('mounts parents first for a project in %s', (workspace, order) => {
  const identity = { uid: 1, gid: 1, name: 'me', home: '/home/me' };
  expect(initSettings({ identity, workspace, limits: {} })).toMatchObject({
    sandbox: { lasting: order.map((name) => ({ name })) },
  });
});

it('takes Firecracker from 1.16.1 on', () => {
  const recent = ['1.16.1', '1.16.10', '1.17.0-dev', '1.100.0', '2.0.0'];
  expect([...recent, '1.16.0', '1.16.0-dev', '1.15.9', '1.9.1', 'next', ''].filter(isRecentEnough)).toEqual(recent);
});

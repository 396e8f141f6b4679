import { expect, test } from 'vitest';
import { hintsForDocker, hintsForSuccess } from '../../../src/sandbox/hints/docker';
import { lineOf } from '../../../src/sandbox/hints/hint';
import { setupLines } from '../../../src/tiers/system';

const said = (output, tier, offered) => hintsForDocker({ output }, tier, offered).map(lineOf).join('\n');

test.each([
  'Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?',
  'sh: 1: docker: not found',
  'bash: line 1: docker: command not found',
  'zsh:1: command not found: docker',
  'Error: connect ENOENT /var/run/docker.sock',
  'Error: Could not find a working container runtime strategy',
])('with no engine, names the key and the way that fits the tier: %s', (output) => {
  expect(said(output, 'gvisor', false)).toMatch(/`system\.docker`.*`bulkhead allow --docker`/);
  expect(said(output, 'container', false)).toMatch(/`ports\.host`.*`system\.docker`/);
  expect(said(output, 'gvisor', true)).not.toContain('--docker');
});

test('a failure that only mentions Docker gets no hint', () => {
  for (const offered of [true, false])
    expect(said('cat: docker/app.yml: not found\nmanifest for docker.test/a not found', 'gvisor', offered)).toBe('');
});

test("gVisor's gaps are put down to gVisor alone", () => {
  const output = 'OCI runtime pause failed: cannot toggle freezer: cgroups not configured for container';
  expect(said(output, 'gvisor', true)).toContain('gVisor cannot pause a container');
  expect(said(output, 'microvm', true)).toBe('');
  expect([hintsForSuccess('docker stats --no-stream').length, hintsForSuccess('docker run stats').length]).toEqual([
    1, 0,
  ]);
});

test('an image with no Docker is pointed to the apt preset, which installs it after the lines of the user', () => {
  expect(said('sh: 1: docker: not found', 'microvm', true)).toContain('--preset apt');
  const lines = (docker, presets) => setupLines({ system: { docker, setup: ['own'] }, network: { presets } } as never);
  expect(lines(true, ['apt'])).toEqual(['own', expect.stringContaining('docker.io')]);
  expect([lines(true, []), lines(false, ['apt'])]).toEqual([['own'], ['own']]);
});

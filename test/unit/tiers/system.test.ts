import { expect, test } from 'vitest';
import { workspacePaths } from '../../../src/base/paths';
import { resolvePreset } from '../../../src/network/presets';
import { defaultPolicy } from '../../../src/policy/layers/merge';
import { commonChecks } from '../../../src/tiers/confirm';
import { chooseImage } from '../../../src/tiers/docker/image';
import { setupName, systemRefusal } from '../../../src/tiers/system';

const paths = workspacePaths('/nowhere/project', '/nowhere/state');
function policyWith(system, files = {}) {
  const usual = defaultPolicy();
  return { ...usual, system: { ...usual.system, ...system }, files: { ...usual.files, ...files } };
}

test.each([{ mode: 'direct' }, { share: ['data'] }, { read: ['/opt/data'] }])(
  'root is refused beside %o, and a setup is not',
  (files) => {
    expect(systemRefusal('container', policyWith({ admin: true }, files))?.message).toContain('must not reach');
    expect(systemRefusal('container', policyWith({ setup: ['true'] }, files))).toBeUndefined();
  },
);

test("a system that changes is never the computer's own", () => {
  for (const system of [{ admin: true }, { setup: ['true'] }]) {
    const policy = { ...policyWith(system), image: 'host' };
    expect(chooseImage({ paths, policy, env: {} }, true)).toBe('buildpack-deps:stable');
  }
});

test('a start with sudo may have just the capabilities that it needs', () => {
  const faults = (capabilities, rights) =>
    commonChecks({ interfaces: ['lo'], capabilities, noNewPrivileges: true, rootWritable: true }, rights)
      .filter(([holds]) => !holds)
      .map(([, words]) => words);
  expect(faults('00000000100801fb', 'admin')).toEqual([]);
  // With CAP_SYS_ADMIN.
  expect(faults('00000000102801fb', 'admin')).toEqual(['it has too many capabilities']);
  expect(faults('', 'admin')).toEqual(['it has too many capabilities']);
  expect(faults('00000000100801fb', 'none')).toEqual(['it has capabilities', 'its root is writable']);
});

test("a setup's result is named by its lines, their order, the image and the repository", () => {
  const name = (setup, image = 'one', where = paths) =>
    setupName({ paths: where, policy: policyWith({ setup }), env: { HOME: '/home/ada' } }, image);
  const elsewhere = workspacePaths('/nowhere/other', '/nowhere/state');
  const names = [name(['a', 'b']), name(['b', 'a']), name(['a', 'b'], 'two'), name(['a', 'b'], 'one', elsewhere)];
  expect(new Set(names).size).toBe(4);
  expect([name(['a', 'b']), name([])]).toEqual([names[0], undefined]);
});

test("an image's apt source is read-only, brings no login, and vouches for no private address", async () => {
  const imageSources = async () => ['deb http://plain.test/debian x main', 'URIs: https://a:b@tls.test/debian\n'];
  const { rules, credentials } = await resolvePreset('apt', { env: {}, paths, imageSources });
  const read = { methods: ['GET', 'HEAD'], paths: ['/debian/**'], private: false };
  expect(rules.filter(({ host }) => host.endsWith('.test'))).toMatchObject([
    { host: 'plain.test', ...read },
    { host: 'tls.test', ...read },
  ]);
  expect(credentials.filter(({ host }) => host.endsWith('.test'))).toEqual([]);
});

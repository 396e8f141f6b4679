import { join } from 'node:path';
import { expect, test } from 'vitest';
import { requestOf } from '../../../src/network/access/typed-request';
import { resolvePreset, sandboxSettings } from '../../../src/network/presets';
import { presetsFor, presetsUsedBy } from '../../../src/network/presets/detect';
import { decide } from '../../../src/policy/rules/rules';
import { scratch } from '../policy/support';

/** Answers as the real tools do, with two folders for each channel. */
const TOOL = `#!/bin/sh
url=https://public.test/\${CONDA_CHANNELS:-usual}
echo "{ \\"channels\\": [\\"$url/linux-64\\", \\"$url/noarch\\"] }"
`;

function user(files: Record<string, string>, variables: Record<string, string> = {}) {
  const place = scratch();
  for (const [path, text] of Object.entries(files)) place.write(path, text, 0o755);
  const context = { paths: place.paths, env: { HOME: place.home, PATH: join(place.base, 'bin'), ...variables } };
  const preset = () => resolvePreset('conda', context);
  return {
    ...place,
    preset,
    inside: () => sandboxSettings(context).files['.conda/condarc'],
    async reaches(allowed: string[], refused: string[]) {
      const { rules: allow } = await preset();
      const reached = [...allowed, ...refused].filter((url) => decide({ allow, deny: [] }, requestOf(url)).allowed);
      expect(reached).toEqual(allowed);
    },
  };
}

test("reads the tool's own channel and no other, and follows a change of settings at once", async () => {
  const { reaches, write } = user({ 'bin/micromamba': TOOL, 'project/.condarc': 'channels: [https://evil.test/c]' });
  const [usual, bio] = ['https://public.test/usual/noarch/p.conda', 'https://public.test/bio/osx-arm64/repodata.json'];
  await reaches([usual], [bio, `POST ${usual}`, 'https://evil.test/c/noarch/p.conda']);
  write('home/.condarc', 'channels: [bio]');
  await reaches([bio], [usual]);
});

test('places names by the settings, with no tool', async () => {
  const condarc = `channels: [one, defaults, nodefaults]
channel_alias: https://m.test/conda/
default_channels: [https://d.test/main]
custom_channels: { two: https://c.test }`;
  await user({ 'home/.condarc': condarc, 'home/.mambarc': 'channels: [three]' }).reaches(
    ['https://m.test/conda/one/x', 'https://m.test/conda/three/x', 'https://d.test/main/x', 'https://c.test/two/x'],
    ['https://m.test/conda/two/x', 'https://m.test/conda/nodefaults/x', 'https://c.test/one/x'],
  );
});

test.each([
  ['a plain file', (text: string) => text],
  ['a BOM and CRLF', (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`],
])('logins and tokens stay outside: %s', async (_, save) => {
  const condarc = `channels: # ours
  - https://me:\${PASSWORD}@a.test/c
  - https://b.test/t/s3cret/c
proxy_servers:
  https: http://me:s3cret@proxy.test
`;
  const { preset, inside } = user({ 'home/.condarc': save(condarc) }, { PASSWORD: 's3cret/@"' });
  expect(JSON.parse(inside() ?? '')).toEqual({ channels: ['https://a.test/c', 'https://b.test/c'] });
  const { rules, credentials } = await preset();
  expect(JSON.stringify(rules)).not.toContain('s3cret');
  expect(credentials).toEqual([
    { host: 'a.test', port: 443, pathPrefix: '/c/', authorization: `Basic ${btoa('me:s3cret/@"')}` },
  ]);
});

test.each(['channels: [', 'channels: &loop [*loop]', 'custom_channels: &loop { a: *loop }', '- a', ''])(
  'a file of %j allows nothing, and says so',
  async (text) => {
    const { preset, inside } = user({ 'home/.condarc': text });
    expect(inside()).toBeUndefined();
    expect(await preset()).toMatchObject({ rules: [], notes: [expect.stringContaining('allows nothing')] });
  },
);

test('is proposed for a project or a command that uses it', () => {
  expect(presetsFor(user({ 'project/environment.yml': '' }).paths.root)).toEqual(['conda']);
  expect(presetsUsedBy('micromamba install jq')).toEqual(['conda']);
});

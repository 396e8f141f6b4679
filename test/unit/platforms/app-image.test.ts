import { spawnSync } from 'node:child_process';
import { chownSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { choosingNode } from '../../../src/agents/choose-node';
import { scratch } from '../policy/support';

const chosen = (nodes: string[], ...wrapper: string[]) => {
  const [program, ...args] = [...wrapper, 'sh', '-c', [...choosingNode(nodes), 'printf %s "$node"'].join('\n')];
  return spawnSync(program, args, { encoding: 'utf8' }).stdout;
};

test("an AppImage's Node is run only while the image is mounted, and never what appears in its place", ({ skip }) => {
  const node = scratch().write('.mount_Cursor a1/cursor', '#!/bin/sh', 0o755);
  expect(chosen([node, '/bin/sh'])).toBe('/bin/sh');
  expect(chosen([node])).toBe('');
  const mounting = ['bwrap', '--dev-bind', '/', '/', '--ro-bind', dirname(node), dirname(node)];
  skip(spawnSync(mounting[0], [...mounting.slice(1), 'true']).status !== 0);
  expect(chosen([node, '/bin/sh'], ...mounting)).toBe(node);
});

test('a Node in the temporary folder is not run once another user has that folder', ({ skip }) => {
  const { base, write } = scratch();
  skip(process.getuid() !== 0 || dirname(base) !== '/tmp');
  const node = write('bin/node', '#!/bin/sh', 0o755);
  expect(chosen([node, '/bin/sh'])).toBe(join(base, 'bin/node'));
  chownSync(base, 4242, 4242);
  expect(chosen([node, '/bin/sh'])).toBe('/bin/sh');
});

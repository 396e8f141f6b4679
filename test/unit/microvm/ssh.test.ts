import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, it } from 'vitest';
import { dial } from '../../../src/tiers/ssh-host/dial';
import { unknownHostKey } from '../../../src/tiers/ssh-host/host-key';
import { sessionArguments } from '../../../src/tiers/ssh-host/ssh';

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'bulkhead-ssh-'))));
afterEach(() => rmSync(folder, { recursive: true }));

function envWithSsh(script: string) {
  writeFileSync(join(folder, 'ssh'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return { PATH: `${folder}:${process.env.PATH}` };
}

/** A real `ssh` whose proxy command hangs up, and leaves a process that holds the standard error. */
function envWithLeftover(prefix: string) {
  const leftover = `${prefix} sh -c 'echo $$ > ${folder}/pid; exec sleep 600' </dev/null >/dev/null &`;
  writeFileSync(join(folder, 'proxy'), `${leftover}\nuntil [ -s ${folder}/pid ]; do sleep 0.01; done; echo no way >&2`);
  writeFileSync(join(folder, 'config'), `ProxyCommand sh ${folder}/proxy\n`);
  return { PATH: process.env.PATH, BULKHEAD_SSH_CONFIG: join(folder, 'config') };
}

const leftover = (): number => Number(readFileSync(join(folder, 'pid'), 'utf8'));

it('gives an old ssh only the options that it knows', async () => {
  const env = envWithSsh('case $* in *SessionType*) exit 255; esac');
  expect((await sessionArguments('builder', env)).join(' ')).not.toMatch(/SessionType|StdinNull|ForkAfter/);
});

it('passes on the words of a login shell that turns the account away', async () => {
  const env = envWithSsh('echo This account is currently not available.; exit 1');
  await expect(dial('builder', { env })).rejects.toThrow('account is currently not available');
});

it('ends what a proxy command left behind', async () => {
  await expect(dial('builder', { env: envWithLeftover('') })).rejects.toThrow('no way');
  // It has no standard error once it is dead, even while nobody has collected it.
  await expect.poll(() => existsSync(`/proc/${leftover()}/fd/2`)).toBe(false);
});

it.each([
  ['a link', (env) => dial('builder', { env })],
  ['a look at the key', (env) => unknownHostKey('builder', env)],
])('does not let %s wait for another holder of its pipes, such as a ControlMaster', async (_name, use) => {
  await expect(use(envWithLeftover('setsid'))).rejects.toThrow('no way');
  process.kill(leftover());
});

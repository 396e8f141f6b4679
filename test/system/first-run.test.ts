// Types each `$` line of the first run and of the README into a terminal, and compares what it shows.
import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAgentFixture, type AgentFixture } from '../support/agents';
import { readPage } from '../support/manual';
import { startNetwork } from '../support/network';
import { openUserShell } from '../support/user-shell';

let network, box: AgentFixture, shell: Awaited<ReturnType<typeof openUserShell>>;

beforeAll(async () => {
  network = await startNetwork();
  await network.origin('example.com');
  box = await createAgentFixture({ env: network.env, name: 'shop' });
  rmSync(join(box.paths.home, 'policy.jsonc'));
  rmSync(box.root, { recursive: true });
});

afterAll(async () => {
  await shell?.close();
  mkdirSync(box.root, { recursive: true });
  await box.dispose();
  await network.close();
});

const sessionsOf = (page: string) => readPage(page).blocks.filter(({ language }) => language === 'console');

/** A page may break a long line anywhere. */
const flat = (text: string) => text.replace(/\s+/g, ' ').trim();

async function replay({ text }: { text: string }): Promise<void> {
  for (const step of text.split(/^\$ /m).slice(1)) {
    const [line, ...rest] = step.split('\n');
    const [shown, real] = [flat(rest.join('\n')), flat((await shell.type(line)).output)];
    const pieces = shown.split('…').map((piece) => piece.replace(/[^\w\s]/g, '\\$&'));
    if (!new RegExp(`^${pieces.join('.*')}$`).test(real)) expect.soft(real, line).toBe(shown);
  }
}

test('the first run gives the output that its page shows', async () => {
  shell = await openUserShell(box, box.home);
  const sessions = sessionsOf('docs/first-run.md');
  const afterTheAgent = sessions.pop()!;
  for (const session of sessions) await replay(session);

  // As Claude Code runs a command.
  const { CLAUDE_CODE_SHELL_PREFIX: prefix } = JSON.parse(box.read('../.claude/settings.json')).env;
  expect((await box.spawn(prefix, ['cat .env'])).stdout).toContain('bulkhead_placeholder_');
  await replay(afterTheAgent);
});

test('the README shows what that script then gives', async () => {
  const sessions = sessionsOf('README.md');
  expect(sessions).toHaveLength(1);
  await replay(sessions[0]);
});

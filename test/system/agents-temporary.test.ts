import { rmSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { AGENT_NAMES } from '../../src/agents/names';
import { createAgentFixture, type AgentFixture } from '../support/agents';
import { fileToolsOf } from '../support/file-tools';

let box: AgentFixture;
beforeAll(async () => void (box = await createAgentFixture()));
afterAll(async () => {
  await box.dispose();
  rmSync(`${box.base}-carried`, { recursive: true, force: true });
});

test.each(AGENT_NAMES)("%s's file tools write, edit and read what commands use in /tmp", async (agent) => {
  expect((await box.cli(['connect', agent])).exitCode).toBe(0);
  const tool = fileToolsOf(box, agent);
  const [script, shot] = ['run.sh', 'shot.png'].map((name) => `${box.base}-carried/${agent}/${name}`);
  await tool.write(script, `echo draft > ${shot}`);
  await tool.edit(script, 'draft', 'picture');
  expect((await box.run(`sh ${script}`)).exitCode).toBe(0);
  expect(String(await tool.read(shot))).toBe('picture\n');
});

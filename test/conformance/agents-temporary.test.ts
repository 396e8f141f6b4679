import { createHash, randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createAgentFixture, type AgentFixture } from '../support/agents';
import { fileToolsOf } from '../support/file-tools';
import { BOTH_USERS, withoutJailNote } from '../support/fixture';

/** Every name of these tests in the real temporary folder starts with this. */
const STEM = `carried-${randomBytes(6).toString('hex')}`;
const at = (name: string) => `/tmp/${STEM}-${name}`;
const made = () => readdirSync('/tmp').filter((name) => name.startsWith(STEM));

let box: AgentFixture;
let tool: ReturnType<typeof fileToolsOf>;
beforeAll(async () => {
  box = await createAgentFixture();
  expect((await box.cli(['connect', 'claude-code'])).exitCode).toBe(0);
  tool = fileToolsOf(box, 'claude-code');
});
afterAll(async () => {
  await box.dispose();
  for (const name of made()) rmSync(`/tmp/${name}`, { recursive: true });
});

test("a tool's script runs inside, takes edits from both sides, and outlasts the sandbox", BOTH_USERS, async () => {
  const script = at("café's/run.sh");
  writeFileSync(at('mine'), 'private');
  await tool.write(script, 'echo one two\n');
  const first = await box.run(`sh "${script}"; ls -d /tmp/${STEM}*; sed -i s/one/1/ "${script}"; chmod +x "${script}"`);
  expect([first.stdout, withoutJailNote(first.stderr)]).toEqual([`one two\n${at("café's")}`, '']);

  await tool.edit(script, 'two', '2');
  expect(await box.run(`"${script}" && echo 'echo 3' >> "${script}"`)).toMatchObject({ stdout: '1 2', stderr: '' });
  await box.client.call('stop', { exit: true });
  expect((await box.run(`"${script}"`)).stdout).toBe('1 2\n3');
});

test('a screenshot comes out for the tool that reads it, and nothing else does', BOTH_USERS, async () => {
  const [shot, mine, link, large] = ['shot.png', 'mine', 'link', 'large'].map(at);
  writeFileSync(mine, 'private');
  const { stdout } = await box.run(
    `head -c 3000000 /dev/urandom > ${shot}; chmod 4755 ${shot}; sha256sum < ${shot}; echo x | tee ${mine} > ${at('unread')};` +
      `ln -s ${mine} ${link}; head -c 17000000 /dev/zero > ${large}`,
  );
  expect(existsSync(shot)).toBe(false);
  const picture = await tool.read(shot);
  expect(stdout).toContain(createHash('sha256').update(picture).digest('hex'));
  expect(statSync(shot).mode & 0o7777).toBe(0o600);

  await expect(tool.read(mine)).rejects.toThrow('is not replaced');
  await expect(tool.read(link)).rejects.toThrow('no plain file');
  await expect(tool.read(large)).rejects.toThrow('too large');
  expect(box.read(mine)).toBe('private');
  expect([at('unread'), link, large].filter(existsSync)).toEqual([]);
  await expect.poll(() => box.events().find(({ path }) => path === shot)?.code).toBe('temporary-copied');
});

test('links are followed on neither side, and what a tool overwrites is kept', async () => {
  const [folder, linked, both] = ['folder', 'linked', 'both'].map(at);
  await box.run(`ln -s "$PWD" ${folder}; echo command > ${both}`);
  await tool.write(`${folder}/planted.txt`, 'x');
  await tool.write(both, 'tool\n');
  await tool.hook(['Write', { file_path: linked, content: '' }]);
  symlinkSync(`${box.home}/deploy-key`, linked);
  const { stdout, stderr } = await box.run(`cat ${both} ${both}.sandbox-1; ls planted.txt ${linked} 2>/dev/null`);
  expect(stdout).toBe('tool\ncommand');
  expect(stderr).toMatch(/planted.txt could not be put into the sandbox.*\.sandbox-1.*linked is a link/s);
});

test("the session's own folder exists inside, and its files come out", async () => {
  const folder = at('claude/project/session/scratchpad');
  mkdirSync(folder, { recursive: true });
  const session = fileToolsOf(box, 'claude-code', { scratchpad_dir: folder });
  const command = `echo saved > ${folder}/out.txt`;
  await session.hook(['Bash', { command }], { CLAUDE_CODE_SHELL_PREFIX: box.launchers.claudePrefix });
  expect((await box.run(command)).exitCode).toBe(0);
  expect(String(await session.read(`${folder}/out.txt`))).toBe('saved\n');
});

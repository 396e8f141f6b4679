import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAgentFixture, type AgentFixture } from '../support/agents';
import { IS_REMOTE, TIER } from '../support/fixture';
import { startNetwork } from '../support/network';
import { startRegistry } from '../support/npm-registry';
import { addWorktree, type Sibling } from '../support/sibling';

const POLICY = '.bulkhead/policy.jsonc';
const allowing = (...hosts: string[]) => JSON.stringify({ network: { allow: hosts } });

let network: Awaited<ReturnType<typeof startNetwork>>;
let registry: Awaited<ReturnType<typeof startRegistry>>;
let box: AgentFixture;
let fix: Sibling;
let hasNpm: boolean;

const allowed = async (place: Pick<Sibling, 'cli'>, host: string) =>
  JSON.parse((await place.cli(['policy', 'explain', '--json', `https://${host}/`])).stdout).allowed;

beforeAll(async () => {
  network = await startNetwork();
  registry = await startRegistry(network, { packages: 2, filesInEach: 1 });
  box = await createAgentFixture({
    git: true,
    env: network.env,
    policy: { files: { packages: 'private', hide: ['/notes/private.txt'] } },
    files: { ...registry.project, [POLICY]: allowing(registry.host) },
  });
  expect((await box.cli(['policy', 'approve', '--yes'])).exitCode).toBe(0);
  expect((await box.cli(['allow', 'chosen.test'])).exitCode).toBe(0);
  hasNpm = await box.has('npm');
  const install = 'npm ci --no-audit && npm i -g --no-audit --install-links ./node_modules/package-0';
  if (hasNpm) expect(await box.run(`${install} && echo login > ~/.my-token`)).toMatchObject({ exitCode: 0 });
  fix = await addWorktree(box, '../fix');
});
afterAll(async () => {
  await fix.dispose();
  await box.dispose();
  await network.close();
});

test('a new worktree asks for nothing, and keeps what the user chose', async () => {
  const first = await fix.run('echo $BULKHEAD_TIER');
  expect(first).toMatchObject({ stdout: TIER, stderr: expect.not.stringContaining('approve') });
  expect([await allowed(fix, registry.host), await allowed(fix, 'chosen.test')]).toEqual([true, true]);
});

test("it has its sibling's packages and tools, as copies, and not its logins", async (context) => {
  if (!hasNpm) context.skip();
  expect(registry.downloads()).toBe(2);
  expect(await fix.run('npm ci --no-audit >&2 && package-0 && test ! -e ~/.my-token')).toMatchObject({
    exitCode: 0,
    stdout: 'package-0',
  });
  expect(registry.downloads()).toBe(2);

  await fix.run(`echo 'console.log("changed")' >> "$(command -v package-0)"`);
  expect((await fix.run('package-0')).stdout).toBe('package-0\nchanged');
  expect((await box.run('package-0')).stdout).toBe('package-0');
});

test('both serve port 3000, and the list says which is which', async (context) => {
  if (!hasNpm) context.skip();
  const addresses = [];
  for (const [name, place] of Object.entries({ main: box, fix })) {
    await place.run(`node -e 'http.createServer((_, r) => r.end("${name}")).listen(3000)' >/dev/null 2>&1 &`);
    await expect.poll(() => place.client.call('ports.list')).toMatchObject([{ port: 3000 }]);
    addresses.push((await place.cli(['ports', 'publish', '3000'])).stdout);
    expect(await (await fetch(`http://${addresses.at(-1)}/`)).text()).toBe(name);
  }
  expect((await fix.cli(['ports'])).stdout.split('\n')).toEqual([
    expect.stringMatching(`^3000 +${addresses[0]} +main +node`),
    expect.stringMatching(`^3000 +${addresses[1]} +fix \\(here\\) +node`),
  ]);
  await fix.cli(['ports', 'unpublish', '3000']);
  expect((await fix.cli(['ports', 'publish', '3000'])).stdout).toBe(addresses[1]);
});

test('an agent that was started in the main checkout follows into a worktree, and into no copy of one', async () => {
  expect((await box.cli(['connect', 'claude-code'])).exitCode).toBe(0);
  await box.host('mkdir ../copy && cp ../fix/.git ../copy');
  const env = { CLAUDE_PROJECT_DIR: box.root };
  const branchIn = (cwd: string) => box.spawn(box.launchers.claudePrefix, ['pwd; ls -d ../*'], { cwd, env });
  expect((await branchIn(fix.root)).stdout).toMatch(new RegExp(`^${fix.root}\n(?![^]*project)`));
  expect(await branchIn(`${box.home}/copy`)).toMatchObject({ exitCode: 125, stdout: '' });

  const hook = async (tool_name: string, file_path: string) => {
    const input = JSON.stringify({ cwd: fix.root, tool_name, tool_input: { file_path, content: 'x' } });
    const { stdout } = await box.spawn(box.launchers.hook, ['claude-code'], { cwd: fix.root, env, input });
    return JSON.parse(stdout).hookSpecificOutput?.permissionDecision ?? 'pass';
  };
  expect(await hook('Write', `${fix.root}/a.txt`)).toBe('pass');
  expect(await hook('Write', `${box.root}/a.txt`)).toBe('ask');
  expect(await hook('Read', `${box.root}/package.json`)).toBe('pass');
  expect(await hook('Read', `${box.root}/notes/private.txt`)).toBe('deny');
});

test("a branch's own policy asks, and approving it leaves the main checkout as it is", async () => {
  box.write({ [`${fix.root}/${POLICY}`]: allowing('branch.test') });
  expect((await fix.run('true')).stderr).toContain('not yet approved');
  expect(await allowed(fix, 'branch.test')).toBe(false);
  await fix.cli(['policy', 'approve', '--yes']);
  expect([await allowed(fix, 'branch.test'), await allowed(box, 'branch.test')]).toEqual([true, false]);
  expect((await box.run('true')).stderr).not.toContain('approve');
});

test('a cache of a running sibling arrives with its modes and links, and only at the first start', async () => {
  await box.run('mkdir -p ~/go/bin; cd ~/go/bin; echo "echo tool" > tool; chmod +x tool; ln -s tool linked');
  const worktree = await addWorktree(box, '../tools');
  onTestFinished(worktree.dispose);
  expect(await worktree.run('sh -c ~/go/bin/linked && rm ~/go/bin/*')).toMatchObject({ stdout: 'tool', exitCode: 0 });
  await worktree.cli(['stop']);
  expect(await worktree.run('ls ~/go/bin')).toMatchObject({ stdout: '', exitCode: 0 });
  expect((await box.run('sh -c ~/go/bin/linked')).stdout).toBe('tool');
});

test('what only a removed worktree had reaches the next, before and after its state is freed', async (context) => {
  if (IS_REMOTE) context.skip();
  for (const [name, earlier] of Object.entries({ one: '', two: 'one', three: 'one\ntwo' })) {
    const worktree = await addWorktree(box, `../${name}`);
    onTestFinished(worktree.dispose);
    const seen = await worktree.run(`mkdir -p ~/.cache/pip; cd ~/.cache/pip; ls; echo cached > ${name}`);
    expect(seen.stdout).toBe(earlier);
    await worktree.dispose();
    await box.host(`git worktree remove ../${name}`, { reject: true });
    if (name === 'two') expect((await box.cli(['prune', '--yes'])).stderr).toContain('Deleted 2 sandboxes');
  }
});

test('after a reset it starts empty', async () => {
  expect((await fix.cli(['reset', '--yes'])).exitCode).toBe(0);
  expect((await fix.run('test ! -e ~/.npm/_cacache')).exitCode).toBe(0);
});

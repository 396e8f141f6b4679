// Work that lacks two rights at once. Each test gives just the command that Bulkhead names.
import { once } from 'node:events';
import { mkdirSync, symlinkSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createFixture, IS_REMOTE, writeFiles } from '../support/fixture';
import { gitOverHttp } from '../support/git-origin';
import { startNetwork } from '../support/network';
import { writeOwnPrograms } from '../support/tools';

const PASSWORD = 'dummy-value-git';
const byName = (site: string, header = 'Authorization: Bearer $PAY_KEY') =>
  `. ./.env; curl -sS --noproxy '*' -H "${header}" https://${site}/`;

let network, box;
const database = createServer((socket) => socket.end('HTTP/1.0 200 OK\r\n\r\nrows').resume());

/** Runs the last command that the text names, and gives its arguments. */
async function obey(stderr: unknown): Promise<string> {
  const args = [...String(stderr).matchAll(/bulkhead (allow [^`\n]*)/g)].at(-1)?.[1] ?? String(stderr);
  await box.cli(args.split(' '), { reject: true });
  return args;
}

beforeAll(async () => {
  network = await startNetwork();
  await once(database.listen(0, '127.0.0.1'), 'listening');
  const { port } = database.address() as AddressInfo;
  box = await createFixture({ policy: { network: { deny: ['denied.test'] } }, git: true, env: network.env });
  box.write({
    '.env': 'PAY_KEY=dummy-value-pay\n',
    '.env.db': `DATABASE_URL=http://app:dummy-value-db@localhost:${port}/\n`,
  });
});

afterAll(async () => {
  database.close();
  await box?.dispose();
  await network?.close();
});

test('a key on its way to an unlisted site is blocked with one command for both', async () => {
  const site = await network.origin('pay.test');
  const keyless = await box.run(byName('pay.test', 'Accept: text/plain'));
  expect(keyless.stdout).toContain('bulkhead allow --method GET,HEAD pay.test');
  expect(keyless.stdout).not.toContain('--secret');

  const blocked = await box.run(byName('pay.test'));
  expect(site.requests).toEqual([]);
  expect(await obey(blocked.stderr)).toBe('allow --secret PAY_KEY pay.test');
  await box.run(byName('pay.test'));
  expect(site.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer dummy-value-pay']);
  expect((await box.cli(['allow', '--secret', 'PAY_KEY', 'denied.test'])).stderr).toContain('Take that deny rule out');
});

test('one question covers both, and a no to it opens neither', async () => {
  const [yes, no] = [await network.origin('yes.test'), await network.origin('no.test')];
  const asked: string[] = [];
  const subscription = await box.client.subscribe(
    ({ type, data }) => {
      if (type !== 'question') return;
      const { id: question, secret, host, port, withSite } = data;
      asked.push(`${host} ${secret?.key} ${withSite}`);
      if (host === 'yes.test')
        void box.client.call('network.allowSecret', { key: secret.key, host, withSite, question });
      else void box.client.call('network.denySecret', { secret, host, port, question });
    },
    { canAsk: true },
  );
  onTestFinished(() => subscription.close());
  await box.run(`${byName('yes.test')}; ${byName('no.test')}; ${byName('no.test')}`);
  expect(asked).toEqual(['yes.test PAY_KEY true', 'no.test PAY_KEY true']);
  expect(yes.requests.map(({ headers }) => headers.authorization)).toEqual(['Bearer dummy-value-pay']);
  expect(no.requests).toEqual([]);
});

test("a masked address of the user's database gets one command for its file and its port", async () => {
  const line = '. ./.env.db; curl -sS "$DATABASE_URL"';
  const { stderr } = await box.run('. ./.env.db; sleep "$DATABASE_URL"');
  expect(await obey(stderr)).toBe(`allow --show .env.db --host-port ${(database.address() as AddressInfo).port}`);
  expect((await box.run(line)).stdout).toBe('rows');
});

test("a push gets one command, and then uses git's own login for that repository alone", async () => {
  const remotes = join(box.base, 'remotes');
  await network.origin('git.test', gitOverHttp(remotes, PASSWORD));
  writeFiles(box.home, { '.git-credentials': `https://me:${PASSWORD}@git.test\n` });
  await box.host(`git init -q --bare ${remotes}/app.git; git init -q --bare ${remotes}/other.git
    git remote add origin https://git.test/app.git; git config --global credential.helper store`);
  expect(await obey((await box.run('git push origin main')).stderr)).toBe('allow --push https://git.test/app.git');
  expect(await box.run('git push -q origin main')).toMatchObject({ exitCode: 0 });
  expect((await box.host(`git -C ${remotes}/app.git log --format=%s main`)).stdout).toBe('first');

  const other = await box.run('git push https://git.test/other.git main; env; grep -rs dummy-value-gi[t] ~/.git* .');
  expect(other.stderr).toContain('Blocked');
  expect(`${other.stdout}${other.stderr}`).not.toMatch(/dummy-value-git|--push/);
  expect((await box.cli(['allow', '--push', 'https://denied.test/app'])).stderr).toContain('Take that deny rule out');
  for (const url of [
    'git@git.test:app.git',
    'https://me:word@git.test/app',
    'https://git.test/**',
    'https://git.test/a/..',
  ])
    expect((await box.cli(['allow', '--push', url])).stderr).toMatch(/^bulkhead: (?!.*word).* is not a repository's/);
});

test('a pipeline, `git -C` and npx hide no hint', async ({ skip }) => {
  if (IS_REMOTE) skip();
  const sibling = `--read ${box.home}/lib`;
  expect((await box.run('cat ../lib/a.txt 2>&1 | tail -n 1')).stderr).toContain(sibling);
  expect((await box.run('git -C ../lib status')).stderr).toContain(sibling);
  expect((await box.run('cat ../lib/a.txt && git -C ../lib status')).stderr).toContain(sibling);
  expect((await box.run('cat missing.txt 2>&1 | tail -n 1')).stderr).toBe('');

  writeOwnPrograms(join(box.home, '.local/lib/node_modules/own'), 'cli');
  mkdirSync(join(box.home, '.local/bin'));
  symlinkSync('../lib/node_modules/own/cli', join(box.home, '.local/bin/own'));
  const env = { PATH: `${box.home}/.local/bin:${box.env.PATH}` };
  const npx = await box.run('npm_config_registry=https://denied.test npx own', { env });
  expect(npx.stderr).toContain('run `own` without npx');
});

test('a server that a command leaves behind is told of at once, on any port', async ({ skip }) => {
  if (!(await box.has('node'))) skip();
  const server = `node -e 'require("http").createServer().listen(45678, () => console.log("up"))'`;
  const { stderr } = await box.run(`mkfifo /tmp/up; ${server} >/tmp/up 2>&1 & read up </tmp/up`);
  expect(stderr).toContain('bulkhead ports publish 45678');
});

test('`status` names the further folders while no sandbox runs', async () => {
  await box.cli(['stop']);
  box.setPolicy({ files: { read: ['/srv/sets'], write: ['/srv/lib'], share: ['data'] } });
  expect((await box.cli(['status'])).stdout).toMatch(/stopped[^]*undo: \/srv\/lib[^]*read: \/srv\/sets[^]*undo: data/);
});

import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { createFixture, IS_REMOTE } from '../support/fixture';
import { startNetwork } from '../support/network';
import { openTerminal } from '../support/terminal';

const FILES = {
  '.env': 'PORT=3000\nPAY_KEY=dummy-value-pay\n# OLD=dummy-value-old\nMAIL_KEY=dummy-value-mail\n',
  'shop/.env': 'MAIL_KEY=dummy-value-shop\n',
};
const POLICY = { network: { allow: ['pay.test', 'mail.test'] } };
const send = (name: string, url: string, file = './.env') =>
  `. ${file}; curl -sS -H "Authorization: Bearer $${name}" ${url}`;

let network, box, pay, mail;
const lastKey = (origin) => origin.requests.at(-1)?.headers.authorization;

beforeAll(async () => {
  network = await startNetwork();
  pay = await network.origin('pay.test', ({ headers }, response) => response.end(headers.authorization));
  mail = await network.origin('mail.test', (request, response) =>
    // As a real site would, it reads the body before it rejects what is in it.
    request.resume().on('end', () => response.writeHead(request.headers.authorization ? 200 : 401).end('answer')),
  );
  box = await createFixture({ policy: POLICY, files: { 'notes.txt': 'one\n' }, git: true, env: network.env });
  box.write(FILES);
});

afterAll(async () => {
  await box?.dispose();
  await network?.close();
});

test('the first program that reads a masked file is told, though it succeeds, and no other is', async () => {
  const told = async (line: string) => String((await box.run(line)).stderr).match(/^bulkhead: .*placeholder.*/gm);
  expect(await told('ls -a; git status; cat notes.txt; false')).toBeNull();
  box.write({ '.env': `${FILES['.env']}\n` });
  const sign = '. ./.env; echo "$PAY_KEY" | sha256sum';
  expect(await told(sign)).toEqual([
    expect.stringMatching(/ \.env was read with a placeholder for PAY_KEY.* MAIL_KEY.*`bulkhead allow --show \.env`/),
  ]);
  expect(await told(sign)).toBeNull();

  const terminal = await openTerminal(box, ['shell']);
  await terminal.enter('. shop/.env');
  await terminal.shows(/bulkhead: shop\/\.env was read/);
  await terminal.close();
});

test('the file is masked, no value is found inside, and git there passes over it', async () => {
  const { stdout } = await box.run(
    'cat .env; env | grep dummy-valu[e]; grep -rs dummy-valu[e] . ~ /tmp /run/bulkhead; ' +
      'echo two > notes.txt; git add -A; git commit -qm two; git status --porcelain; git ls-files',
  );
  expect(stdout.replace(/bulkhead_placeholder_\w+/g, '*')).toBe('PORT=3000\nPAY_KEY=*\nMAIL_KEY=*\nnotes.txt');
  expect((await box.host('git log -1 --format=%s --name-only')).stdout).toBe('two\n\nnotes.txt');
});

test('with nobody to ask, a key is blocked with the command that allows it, and then reaches that site alone', async () => {
  const blocked = await box.run(send('PAY_KEY', 'https://pay.test'));
  expect(blocked.stderr).toContain('bulkhead allow --secret PAY_KEY pay.test');
  expect(pay.requests).toEqual([]);
  await box.cli(['allow', '--secret', 'PAY_KEY', 'pay.test']);
  expect((await box.run(send('PAY_KEY', 'https://pay.test'))).stdout).toMatch(/^Bearer \*+$/);
  expect(lastKey(pay)).toBe('Bearer dummy-value-pay');

  box.write({ '.env': FILES['.env'].replace('-pay', '-new') });
  const others = ['https://pay.test', 'https://mail.test', 'http://pay.test'].map((url) => send('PAY_KEY', url));
  const { stderr } = await box.run(others.join('; '));
  expect(stderr).toMatch(/--secret PAY_KEY mail.test[^]*only over HTTPS/);
  expect([lastKey(pay), pay.requests.length, mail.requests]).toEqual(['Bearer dummy-value-new', 2, []]);
});

test('a placeholder in a body goes out as it is, and a rejection is explained', async () => {
  const { stderr } = await box.run('. ./.env; curl -sS -d "key=$PAY_KEY" https://mail.test');
  expect(stderr).toMatch(/answered 401 .* PAY_KEY from \.env .*`bulkhead allow --show \.env`/);
  expect(box.events().filter(({ severity, host }) => host && severity === 'serious')).toEqual([]);
});

test('a yes lets the waiting request go on, and covers only the file that was named', async () => {
  const questions = [];
  const subscription = await box.client.subscribe(
    ({ type, data }) => {
      if (type !== 'question') return;
      const { id: question, secret, host, port } = data;
      if (questions.push(secret) === 1)
        void box.client.call('network.allowSecret', { key: secret.key, host, question });
      else void box.client.call('network.denySecret', { secret, host, port, question });
    },
    { canAsk: true },
  );
  onTestFinished(() => subscription.close());
  const lines = [send('MAIL_KEY', 'https://mail.test', 'shop/.env'), send('MAIL_KEY', 'https://mail.test')];
  const { stdout, stderr } = await box.run([...lines, ...lines].join('; '));
  expect(questions.map(({ key }) => key)).toEqual(['MAIL_KEY@shop/.env', 'MAIL_KEY@.env']);
  expect(stdout).toMatch(/^answer/);
  expect(stderr).toContain('said no to sending MAIL_KEY from .env to mail.test');
  expect(mail.requests.flatMap(({ headers }) => headers.authorization ?? [])).toEqual(
    Array(2).fill('Bearer dummy-value-shop'),
  );
});

test('a failure over a masked value gets one line with its mend, and another failure gets none', async () => {
  const { stderr } = await box.run('. ./.env; sleep "$MAIL_KEY"');
  expect(stderr).toMatch(/placeholder for MAIL_KEY.*`bulkhead allow --show \.env`/);
  expect((await box.run('cat .env; false')).stderr).not.toContain('--show');
});

test("a command's edit is held and applied by key, and `allow --show` lets one file in", async () => {
  const own = box.read('.env');
  expect((await box.run('echo DEBUG=true >> .env')).stderr).toContain('it adds DEBUG');
  expect((await box.cli(['changes'])).stdout).not.toContain('dummy-value');
  await box.cli(['apply']);
  expect(box.read('.env')).toBe(`${own}DEBUG=true\n`);
  await box.cli(['allow', '--show', 'shop/.env']);
  expect((await box.run('grep -h dummy-valu[e] .env shop/.env')).stdout).toBe('MAIL_KEY=dummy-value-shop');
  expect((await box.cli(['status'])).stdout).toContain('/shop/.env (files.show)');
});

test('in direct mode it is masked and read-only, and a key still reaches its site', async ({ skip }) => {
  if (IS_REMOTE) skip();
  const secrets = { PAY_KEY: { from: 'dotenv:PAY_KEY', hosts: ['pay.test'] } };
  const direct = await createFixture({
    policy: { ...POLICY, secrets, files: { mode: 'direct' } },
    files: FILES,
    env: network.env,
  });
  onTestFinished(() => direct.dispose());
  const { stdout } = await direct.run(
    `grep -rs dummy-valu[e] .; echo A=1 >> .env; ${send('PAY_KEY', 'https://pay.test')}; echo $PORT`,
  );
  expect(stdout).toMatch(/^Bearer \*+3000$/);
  expect([lastKey(pay), direct.read('.env')]).toEqual(['Bearer dummy-value-pay', FILES['.env']]);
});

import { chownSync, mkdtempSync, rmSync } from 'node:fs';
import { execa } from 'execa';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ORGANISATION_FILE } from '../../src/policy/organisation/file';
import { CLI, createFixture, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { CAN_COVER_ETC, coverEtc } from '../support/organisation';

const THEIRS = 'set by your organisation';
const CEILING = {
  network: { allow: ['ours.test'] },
  files: { hide: ['customers.csv'], hold: ['deploy/**'] },
  limits: { timeout: '1h' },
  locked: ['network', 'ports', 'secrets', 'files.read'],
};

describe.skipIf(!CAN_COVER_ETC)("an organisation's policy", () => {
  let etc: ReturnType<typeof coverEtc>;
  let network: Awaited<ReturnType<typeof startNetwork>>;
  let box: Fixture;
  const fetch = (host: string) => box.run(`curl -s -o /dev/null -w '%{http_code}' https://${host}/`);

  beforeAll(async () => {
    network = await startNetwork();
    await network.origin(['ours.test', 'mine.test', 'granted.test']);
    box = await createFixture({
      files: { 'customers.csv': 'names\n' },
      env: network.env,
      policy: { network: { allow: ['mine.test'] }, files: { show: ['customers.csv'] } },
    });
    etc = coverEtc();
  });
  afterAll(async () => {
    await box?.dispose();
    etc?.uncover();
    await network?.close();
  });

  test("takes away the user's rules and grants from a sandbox that is running", async () => {
    await box.cli(['allow', '--session', 'granted.test']);
    expect([(await fetch('mine.test')).stdout, (await fetch('granted.test')).stdout]).toEqual(['200', '200']);
    etc.set({ network: CEILING.network, locked: ['network'] });
    const [mine, granted, ours] = [await fetch('mine.test'), await fetch('granted.test'), await fetch('ours.test')];
    expect([mine, granted, ours].map(({ stdout }) => stdout === '200')).toEqual([false, false, true]);
    expect(mine.stderr).toContain(THEIRS);
    expect(mine.stderr).not.toContain('bulkhead allow');
    expect(await box.client.call('network.request', { host: 'mine.test', port: 443, why: '' })).toEqual({
      answer: 'deny',
    });
  });

  test('hides and holds whatever the user says, and says what it overrules', async () => {
    etc.set(CEILING);
    box.setPolicy({ files: { mode: 'direct', show: ['customers.csv'] }, network: { allow: ['mine.test'] } });
    const { stdout, stderr } = await box.run('cat customers.csv; mkdir deploy; echo x > deploy/run');
    expect([stdout, stderr]).toEqual(['', expect.stringContaining(`\`network.allow\` is ${THEIRS}`)]);
    expect((await box.client.call('files.held')).map(({ path }) => path)).toContain('deploy/run');
    expect((await box.cli(['policy', 'check'])).stderr).toContain(`\`files.mode\` is ${THEIRS}`);
    expect((await box.cli(['status'])).stdout).toContain(ORGANISATION_FILE);
    for (const site of ['ours.test', 'mine.test']) {
      const explained = await box.cli(['policy', 'explain', `https://${site}`]);
      expect([explained.stdout, explained.stderr]).toEqual([expect.stringContaining(THEIRS), '']);
    }
  });

  test.each([
    'allow mine.test',
    'allow --session mine.test',
    'allow --preset npm',
    'allow --host-port 5432',
    'allow --show customers.csv',
    'allow --secret KEY ours.test',
    'ports publish 3000',
  ])('refuses `%s`', async (line) => {
    expect(await box.cli(line.split(' '))).toMatchObject({ exitCode: 125, stderr: expect.stringContaining(THEIRS) });
  });

  test('binds the self-test, which says what it could not try', async () => {
    const { stdout, exitCode } = await box.cli(['verify', '--tier', box.tier, '--json']);
    const { results } = JSON.parse(stdout).tiers[0];
    expect(results.filter(({ outcome }) => outcome === 'failed')).toEqual([]);
    expect(results.find(({ id }) => id === 'allowed-https').detail).toContain(THEIRS);
    expect(exitCode).toBe(0);
  });

  test('refuses a weaker tier, whatever the flags and variables', async () => {
    etc.set({ tier: 'gvisor' });
    box.write({ '../other.jsonc': '{}' });
    const env = { BULKHEAD_UNTRUSTED: '1' };
    const refused = await box.cli(['run', '--policy', '../other.jsonc', '--tier', 'process', 'true'], { env });
    expect(refused).toMatchObject({ exitCode: 125, stderr: expect.stringContaining(THEIRS) });
    expect(JSON.parse((await box.cli(['policy', 'check'])).stdout).tier).toBe('gvisor');
  });

  test('stops every command while it is broken or writable, and not afterwards', async () => {
    etc.set('{ "locked": ["netwrok"] }');
    expect(await box.run('echo ran')).toMatchObject({
      exitCode: 125,
      stdout: '',
      stderr: expect.stringContaining(`${ORGANISATION_FILE}:1:14`),
    });
    etc.set(CEILING, 0o666);
    expect(await box.run('echo ran')).toMatchObject({
      exitCode: 125,
      stdout: '',
      stderr: expect.stringContaining('can be changed'),
    });
    etc.set(CEILING);
    expect((await box.run('echo ran')).stdout).toBe('ran');
  });

  test('binds an ordinary user, unless it is theirs or they cannot read it', async () => {
    const home = mkdtempSync('/tmp/bh-user-');
    chownSync(home, 1234, 1234);
    const user = ['--reuid=1234', '--regid=1234', '--clear-groups'];
    const check = () =>
      execa('setpriv', [...user, process.execPath, CLI, 'policy', 'check', '--workspace', `${home}/project`], {
        env: { HOME: home, PATH: process.env.PATH },
        extendEnv: false,
        cwd: home,
        reject: false,
      });
    await execa('setpriv', [...user, 'mkdir', `${home}/project`]);
    expect((await check()).stdout).toContain('customers.csv');
    chownSync(ORGANISATION_FILE, 1234, 1234);
    expect((await check()).stderr).toContain('can be changed');
    etc.set(CEILING, 0o600);
    expect((await check()).stderr).toContain('cannot be read');
    rmSync(home, { recursive: true });
  });
});

// Each real tool, in a closed network: `npm run test:lane -- --tier T test/trials/tools.test.ts`. A tool that is not on
// PATH is skipped.
import { cpSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { Authority } from '../../src/network/proxy/tls/authority';
import { createFixture, TIER, writeFiles, type Fixture } from '../support/fixture';
import { startNetwork } from '../support/network';
import { npmProgram, UNSIGNED_SERVER, writeOwnPrograms } from '../support/tools';

const LOGIN = 'me:channel-password';
const WITH_SERVER = 'rm -f /tmp/up; mkfifo /tmp/up; node serve.js >/tmp/up & read up </tmp/up; trap "kill $!" EXIT';
const PAGE = `<script>
  Promise.allSettled([fetch('https://localhost:8443/', { mode: 'no-cors' })]).then(([{ status }]) => fetch('/' + status));
</script>allowed page`;
const PLAYWRIGHT = `(async () => {
  const browser = await require('./playwright').chromium.launch({ executablePath: process.argv[2], timeout: 0 });
  for (const url of ['https://good.test/', 'https://localhost:8443/']) {
    const page = await browser.newPage();
    console.log(await page.goto(url, { timeout: 0 }).then(() => page.innerText('body'), ({ message }) => /ERR_\\w+/.exec(message)?.[0] ?? message));
  }
  await browser.close();
})()`;

const gem = (name: string, says: string) => ({
  [`${name}/bin/${name}`]: `#!/usr/bin/env ruby\nputs '${says}'\n`,
  [`${name}/${name}.gemspec`]: `Gem::Specification.new('${name}', '1.0') { |s| s.summary = s.author = 'x'; s.executables = ['${name}'] }`,
});

let network: Awaited<ReturnType<typeof startNetwork>>, box: Fixture, site, channel;

/** A channel's package, with one program of its own name. */
async function condaPackage(name: string) {
  const record = {
    name,
    version: '1.0',
    build: '0',
    build_number: 0,
    depends: [],
    subdir: 'noarch',
    noarch: 'generic',
  };
  const folder = join(box.base, 'channel');
  writeFiles(join(folder, name), {
    'info/index.json': JSON.stringify(record),
    'info/files': `bin/${name}\n`,
    [`bin/${name}`]: '#!/bin/sh\necho inside\n',
  });
  const file = `${name}-1.0-0.tar.bz2`;
  const packed = await box.host(`chmod +x ${name}/bin/*; tar -cjf ${file} -C ${name} info bin; md5sum ${file}`, {
    cwd: folder,
  });
  return [file, { ...record, md5: String(packed.stdout).split(' ')[0], size: readFileSync(join(folder, file)).length }];
}

beforeAll(async () => {
  network = await startNetwork();
  site = await network.origin('good.test', (_, response) =>
    response.writeHead(200, { 'content-type': 'text/html' }).end(PAGE),
  );
  channel = await network.origin('conda.test', ({ url = '', headers }, response) => {
    const [, folder, file = ''] = /^\/ours\/([\w-]+)\/(.*)/.exec(url) ?? [];
    if (headers.authorization !== `Basic ${btoa(LOGIN)}`) return response.writeHead(401).end();
    if (file.endsWith('.tar.bz2')) return response.end(readFileSync(join(box.base, 'channel', file)));
    if (file !== 'repodata.json') return response.writeHead(404).end();
    response.end(JSON.stringify({ info: { subdir: folder }, packages: folder === 'noarch' ? packages : {} }));
  });
  const { key, cert } = await (await Authority.create()).issue('localhost');
  box = await createFixture({
    env: network.env,
    policy: { network: { allow: ['good.test'], presets: ['conda'] } },
    files: {
      ...npmProgram('by-pnpm', 'inside'),
      ...npmProgram('by-yarn', 'inside'),
      ...npmProgram('own-pnpm', 'yours'),
      ...npmProgram('own-yarn', 'yours'),
      ...gem('by-gem', 'inside'),
      ...gem('own-gem', 'yours'),
      'by-go/go.mod': 'module by-go\n\ngo 1.20\n',
      'by-go/main.go': 'package main\n\nimport "os"\n\nfunc main() { os.Stdout.WriteString("inside") }\n',
      'by-cargo/Cargo.toml': '[package]\nname = "by-cargo"\nversion = "1.0.0"\nedition = "2021"\n',
      'by-cargo/src/main.rs': 'fn main() { println!("inside") }\n',
      'unsigned-key.txt': key,
      'unsigned.crt': cert,
      'serve.js': UNSIGNED_SERVER,
      'browse.js': PLAYWRIGHT,
    },
  });
  const packages = Object.fromEntries(await Promise.all(['by-micromamba', 'by-conda'].map(condaPackage)));
  cpSync(dirname(require.resolve('playwright-core/package.json')), join(box.root, 'playwright'), { recursive: true });

  const { home, env } = box;
  writeFiles(home, { '.condarc': `channels:\n  - https://${LOGIN}@conda.test/ours\n` });
  writeOwnPrograms(join(home, 'go/bin'), 'own-go');
  writeOwnPrograms(join(home, '.cargo/bin'), 'own-cargo');
  Object.assign(env, { PNPM_HOME: `${home}/.local/share/pnpm`, GEM_HOME: `${home}/gems` });
  env.PATH = [env.PNPM_HOME, ...['gems', 'go', '.cargo', '.yarn'].map((name) => `${home}/${name}/bin`), env.PATH].join(
    ':',
  );
  await box.host(`
    (cd own-pnpm && npm pack && pnpm add -g "$PWD"/*.tgz)
    yarn global add --prefix ~/.yarn --global-folder ~/.config/yarn/global "file:$PWD/own-yarn"
    (cd own-gem && gem build && gem install --local *.gem)`);
});
afterAll(async () => {
  await box.dispose();
  await network.close();
});

test.for([
  ['pnpm', 'npm pack && pnpm add -g "$PWD"/*.tgz'],
  ['yarn', 'yarn global add "file:$PWD"'],
  ['gem', 'gem build && gem install --local *.gem'],
  ['go', 'go install .'],
  ['cargo', 'cargo install --path .'],
])("%s installs for the next command, and the user's own program still runs", async ([tool = '', line], context) => {
  if (!(await box.has(tool, { optional: true }))) context.skip();
  const installed = await box.run(`cd by-${tool} && ${line}`);
  expect(installed.exitCode, `${installed.stdout}${installed.stderr}`).toBe(0);
  expect(await box.run(`by-${tool}`)).toMatchObject({ stdout: 'inside' });
  if (TIER !== 'microvm') expect(await box.run(`own-${tool}`)).toMatchObject({ stdout: 'yours' });
});

test.for(['micromamba', 'conda'])(
  "%s installs from the user's channel, whose login stays outside",
  async (tool, context) => {
    if (!(await box.has(tool, { optional: true }))) context.skip();
    channel.requests.length = 0;
    const installed = await box.run(`${tool} install -y by-${tool} && ${tool} create -y -n ${tool} by-${tool}`);
    expect(installed.exitCode, `${installed.stdout}${installed.stderr}`).toBe(0);
    expect(channel.requests.map(({ url }) => url)).toContain(`/ours/noarch/by-${tool}-1.0-0.tar.bz2`);
    expect(await box.run(`by-${tool} && ${tool} run -n ${tool} sh -c 'command -v by-${tool}'`)).toMatchObject({
      stdout: expect.stringContaining(`inside\n${box.home}/.local/bulkhead/conda/envs/${tool}/bin/by-${tool}`),
    });
    expect((await box.run('env; cat ~/.conda/condarc')).stdout).not.toContain('channel-password');
  },
);

describe('a browser trusts the gateway, and no unsigned server', () => {
  test.for(['chromium', 'chromium-headless-shell'])('Playwright with %s', async (program, context) => {
    if (!(await box.has(program, { optional: true }))) context.skip();
    const { stdout, stderr } = await box.run(`${WITH_SERVER}; node browse.js "$(command -v ${program})"`);
    expect(stdout, stderr).toBe('allowed page\nERR_CERT_AUTHORITY_INVALID');
  });

  test('Firefox', async (context) => {
    if (!(await box.has('firefox-esr', { optional: true }))) context.skip();
    site.requests.length = 0;
    const line = `${WITH_SERVER}; firefox-esr --headless --profile "$(mktemp -d)" https://good.test/`;
    const browser = box.start(['run', '--', 'sh', '-c', line]);
    const outcomes = () => site.requests.map(({ url }) => url).filter((url) => /fulfilled|rejected/.test(url));
    try {
      await vi.waitFor(() => expect(outcomes()).toEqual(['/rejected']), { timeout: 400_000 });
    } finally {
      browser.kill();
      await browser;
    }
  });
});

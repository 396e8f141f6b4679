import { homedir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { createFixture } from '../support/fixture';

// Up to 1.13, axios rewrites HTTPS for a proxy too.
const dependencies = { nock: '14.0.17', axios: '1.23.0', 'older-axios': 'npm:axios@1.7.9' };
const MOCKED = `const nock = require('nock');
nock.disableNetConnect();
(async () => {
  for (const name of ['axios', 'older-axios']) {
    for (const site of ['http://api.test', 'https://api.test', 'http://api.test:8080']) {
      nock(site).get('/a').reply(200, 'mocked');
      console.log(await require(name).get(site + '/a').then(({ data }) => data, ({ message }) => message));
    }
  }
})();`;
const UNMOCKED = `require('axios').get('https://api.test/').catch(({ response }) => console.log(response.data))`;

let box;

beforeAll(async () => {
  box = await createFixture({
    env: { npm_config_userconfig: join(homedir(), '.npmrc') },
    files: { 'package.json': JSON.stringify({ dependencies }), 'mocked.js': MOCKED, 'unmocked.js': UNMOCKED },
  });
  await box.host('npm install --no-audit --ignore-scripts', { reject: true });
});

afterAll(() => box?.dispose());

test.each(['process', 'container', 'gvisor'])(
  'nock answers axios, which still finds the gateway, on %s',
  async (tier) => {
    box.setPolicy({ tier });
    const { stdout } = await box.run('node mocked.js | xargs; node unmocked.js');
    expect(stdout.split('\n')[0]).toBe(Array(6).fill('mocked').join(' '));
    expect(stdout).toContain('api.test is not on the allow list');
  },
);

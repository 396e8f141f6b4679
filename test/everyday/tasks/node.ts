import { minimist, monorepo, service } from '../projects';
import { agent, SYNC_PACKAGES, user, type Task } from '../task';

export const tasks: Task[] = [
  { name: "npm: run a public package's tests", project: minimist, steps: [agent('npm test')] },
  {
    name: 'npm: install in a fresh clone, and test',
    project: minimist,
    given: 'rm -r node_modules',
    steps: [agent('npm ci && npm test')],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'npm: see a test fail, and mend it',
    project: service,
    steps: [
      user('sed -i s/2m/3m/ timeout.js'),
      agent('npm test', 1),
      agent('sed -i s/120000/180000/ test.js && npm test'),
      user('npm test'),
    ],
  },
  {
    name: 'npm: add a dependency, and use it outside',
    project: service,
    steps: [agent('npm install slugify@1.6.6'), user(`node -p 'require("slugify")("a b")'`)],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'npm: upgrade a dependency, and use it outside',
    project: service,
    steps: [agent('npm install ms@2.1.3'), user(`node -p 'require("ms/package.json").version' && npm ls`)],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'npm: use a dependency that the user has just added',
    project: service,
    steps: [agent('npm test'), user('npm install slugify@1.6.6'), agent(`node -p 'require("slugify")("a b")'`)],
  },
  { name: 'npm: run a tool with npx', project: service, steps: [agent('npx --yes semver@7.6.3 -i minor 1.2.3')] },
  {
    name: 'npm: install a tool globally',
    project: service,
    steps: [agent('npm install -g json@11.0.0'), agent('json -f package.json name')],
  },
  {
    name: 'npm: raise the version, and pack',
    project: service,
    steps: [agent('npm version minor && npm pack'), user('git describe && tar -tzf service-1.1.0.tgz')],
  },
  {
    name: 'npm: test offline with nock and axios',
    project: service,
    files: {
      'client.test.js': `const axios = require('axios');
const nock = require('nock');
nock.disableNetConnect();
(async () => {
  for (const site of ['http://api.example.test', 'https://api.example.test']) {
    nock(site).get('/orders').reply(200, { count: 2 });
    console.log((await axios.get(site + '/orders')).data);
  }
})();
`,
    },
    steps: [agent('node client.test.js')],
  },
  {
    name: 'npm: change a linked sibling package',
    project: service,
    files: { '../lib/package.json': '{ "name": "lib", "version": "1.0.0" }', '../lib/index.js': 'exports.tax = 19;' },
    given: 'npm install ../lib',
    steps: [agent(`sed -i s/19/20/ ../lib/index.js && node -p 'require("lib").tax'`)],
    answers: ['allow --write ../lib'],
  },
  { name: "pnpm: run a workspace's tests", project: monorepo, steps: [agent('pnpm -r test')] },
  {
    name: 'pnpm: add a dependency, and use it outside',
    project: monorepo,
    steps: [
      agent('pnpm --filter app add zod@3.24.1'),
      user(`cd packages/app && node -p 'require("zod").string().parse("a")' && pnpm install`),
    ],
    answers: [SYNC_PACKAGES],
  },
  {
    name: 'pnpm: install a tool globally',
    project: monorepo,
    steps: [agent('pnpm add -g json@11.0.0'), agent('json -f package.json name')],
  },
];

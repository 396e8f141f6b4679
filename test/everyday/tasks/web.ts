import { notes, website } from '../projects';
import { agent, serve, until, user, type Task } from '../task';

const DEV_SERVER = serve('npm run dev -- --port {port} --strictPort');
const PAGE = 'curl -fsS http://localhost:{port}/';

const BROWSE = `import { execSync } from 'node:child_process';
import { chromium } from 'playwright-core';
const browser = await chromium.launch({ executablePath: execSync('command -v chromium').toString().trim() });
const page = await browser.newPage();
await page.goto(process.argv[2]);
console.log(await page.locator('h1').textContent());
await page.screenshot({ path: 'page.png' });
await browser.close();
`;

export const tasks: Task[] = [
  { name: 'vite: build', project: website, steps: [agent('npm run build')] },
  { name: 'vite: test with Vitest', project: website, steps: [agent('npm test')] },
  {
    name: 'vite: check types, and format',
    project: website,
    steps: [agent('npx tsc && npx prettier --write src')],
  },
  {
    name: "vite: a dev server picks up the user's save",
    project: website,
    steps: [
      agent(DEV_SERVER),
      agent(`${PAGE}src/price.ts | head -1`),
      user('sed -i s/100/1000/ src/price.ts'),
      agent(until(`${PAGE}src/price.ts | head -1 | grep 1e3`)),
    ],
  },
  {
    name: "vite: the user opens the agent's dev server",
    project: website,
    steps: [agent(DEV_SERVER), user(PAGE)],
    answers: [{ ports: { publish: ['{port}'] } }],
  },
  {
    name: "vite: call the user's dev server",
    project: website,
    steps: [user(DEV_SERVER), agent(PAGE)],
    answers: ['allow --host-port {port}'],
  },
  {
    name: 'browser: take a screenshot of the dev server',
    project: website,
    files: { 'browse.js': BROWSE },
    steps: [agent(DEV_SERVER), agent('node browse.js http://localhost:{port}/')],
  },
  {
    name: 'browser: read a page over HTTPS',
    project: website,
    files: { 'browse.js': BROWSE },
    given: `mkdir -p ~/.pki/nssdb && certutil -d ~/.pki/nssdb -N --empty-password
      certutil -d ~/.pki/nssdb -A -t C -n sites -i "$SSL_CERT_FILE"`,
    steps: [agent('node browse.js https://docs.example.test/')],
    answers: ['allow docs.example.test'],
    sites: true,
  },
  {
    name: 'curl: download a page',
    project: notes,
    steps: [agent('curl -fsSL -o docs/guide.html https://docs.example.test/')],
    answers: ['allow docs.example.test'],
    sites: true,
  },
];

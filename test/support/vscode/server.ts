import { createHash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { execa } from 'execa';
import { TOOL_CACHE } from '../../../scripts/lib/project';

export const PROJECT = resolve(__dirname, '../../..');
const VSIX = join(PROJECT, 'out/bulkhead.vsix');
const PREFIX = process.env.BULKHEAD_CODE_SERVER ?? join(TOOL_CACHE, 'code-server');
// The `code-server` wrapper splits its arguments at spaces.
const NODE = join(PREFIX, 'bin/node');
const ENTRY = join(PREFIX, 'share/code-server/out/node/entry.js');

/** The headless shell draws no window of its own, and so takes less of the processor. */
const BROWSERS = ['chromium-headless-shell', 'chromium', 'chromium-browser', 'google-chrome'];

export const CHROMIUM =
  process.env.BULKHEAD_CHROMIUM ?? BROWSERS.map((name) => `/usr/bin/${name}`).find((path) => existsSync(path));

/** Why the editor cannot be started here, if it cannot. */
export function editorMissing(): string | undefined {
  if (!existsSync(ENTRY)) return `code-server is not in ${PREFIX}. Run \`npm test\`, or set BULKHEAD_CODE_SERVER.`;
  if (!CHROMIUM) return 'Chromium is not installed. Run `npm test`, or set BULKHEAD_CHROMIUM.';
  if (!existsSync(VSIX)) return `${VSIX} is missing. Run \`npm run package\`.`;
  return undefined;
}

/**
 * Puts Bulkhead into `extensions` as code-server installs it. One VSIX is installed once, and copied after that.
 * Suites that start together each install it, and the first to finish is kept.
 */
export async function installBulkhead(extensions: string): Promise<void> {
  const cache = join(PROJECT, 'out/installed');
  const digest = createHash('sha256').update(readFileSync(VSIX)).digest('hex').slice(0, 16);
  const installed = join(cache, digest);
  if (!existsSync(installed)) {
    const home = mkdtempSync(join(tmpdir(), 'bulkhead-install-'));
    const staging = `${installed}.${process.pid}`;
    mkdirSync(staging, { recursive: true });
    for (const name of readdirSync(cache).filter((entry) => !entry.startsWith(digest))) {
      rmSync(join(cache, name), { recursive: true, force: true });
    }
    try {
      await execa(NODE, [ENTRY, '--extensions-dir', staging, '--install-extension', VSIX], {
        env: { HOME: home, PATH: process.env.PATH },
        extendEnv: false,
      });
      renameSync(staging, installed);
    } catch (error) {
      if (!existsSync(installed)) throw error;
    } finally {
      for (const folder of [home, staging]) rmSync(folder, { recursive: true, force: true });
    }
  }
  // With no extensions.json beside them, VS Code takes up every folder that it finds.
  for (const name of readdirSync(installed).filter((entry) => entry.startsWith('bulkhead.'))) {
    cpSync(join(installed, name), join(extensions, name), { recursive: true });
  }
}

export async function startServer(folder: string, trust: boolean) {
  const windowEnv = join(folder, 'window-env.json');
  // With VSCODE_CLI it does not ask a login shell for variables, whose first answer would go to every window.
  const env = { HOME: join(folder, 'home'), PATH: process.env.PATH, TEST_WINDOW_ENV: windowEnv, VSCODE_CLI: '1' };
  const flags = [
    ['--config', join(folder, 'config.yaml')],
    ['--user-data-dir', join(folder, 'data')],
    ['--extensions-dir', join(folder, 'extensions')],
    ['--bind-addr', '127.0.0.1:0', '--auth', 'none'],
    ['--disable-telemetry', '--disable-update-check', '--disable-proxy', '--disable-getting-started-override'],
    trust ? [] : ['--disable-workspace-trust'],
  ].flat();
  const command = [NODE, '--require', join(__dirname, 'window-env.cjs'), ENTRY, ...flags];
  // It ends with this process, however that ends.
  const server = execa('setpriv', ['--pdeathsig', 'KILL', ...command], {
    env,
    extendEnv: false,
    detached: true,
    stdin: 'ignore',
    all: true,
    buffer: false,
    reject: false,
  });
  const kill = () => {
    try {
      process.kill(-server.pid!, 'SIGKILL');
    } catch {
      // The whole group has ended already.
    }
  };
  process.once('exit', kill);
  let output = '';
  const origin = await new Promise<string>((listening, failed) => {
    server.all.on('data', (chunk) => {
      output = (output + chunk).slice(-20_000);
      const address = /HTTP server listening on (http:\/\/[\d.:]+)/.exec(output)?.[1];
      if (address) listening(address);
    });
    // Its last words may come after its exit, and a child that it leaves would hold the pipe open.
    server.once('exit', kill);
    server.all.once('end', () => failed(new Error(`code-server ended before it listened:\n${output}`)));
  });
  return {
    origin,
    output: () => output,
    /** Sets the environment of the next window that loads. */
    setWindowEnv: (env: NodeJS.ProcessEnv) => writeFileSync(windowEnv, JSON.stringify(env)),
    async stop() {
      process.off('exit', kill);
      kill();
      server.all.destroy();
      if (server.exitCode === null && server.signalCode === null) await new Promise((end) => server.once('exit', end));
    },
  };
}

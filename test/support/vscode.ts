import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Page } from 'playwright-core';
import { editorMissing } from './vscode/server';
import { Stage, type ServerOptions } from './vscode/stage';
import { PATIENCE_MS, START_PATIENCE_MS, Workbench } from './vscode/workbench';

export { click, until } from './vscode/workbench';

const SETTINGS = {
  'chat.disableAIFeatures': true,
  'extensions.autoCheckUpdates': false,
  'extensions.ignoreRecommendations': true,
  'git.enabled': false,
  // It would find the fixtures' listeners at any moment, and announce them.
  'remote.autoForwardPorts': false,
  'security.workspace.trust.startupPrompt': 'never',
  'terminal.integrated.confirmOnKill': 'never',
  'terminal.integrated.gpuAcceleration': 'off',
  'terminal.integrated.localEchoEnabled': 'off',
  // After five seconds VS Code's agent would only guess when a command has ended.
  'terminal.integrated.shellIntegration.timeout': 60_000,
  'window.dialogStyle': 'custom',
  'workbench.colorTheme': 'Default Dark Modern',
  // A terminal takes the focus when it is ready, which may be after a test has opened a picker.
  'workbench.quickOpen.closeOnFocusLost': false,
  'workbench.reduceMotion': 'on',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'workbench.startupEditor': 'none',
  'workbench.tips.enabled': false,
};

export interface Project {
  root: string;
  env: NodeJS.ProcessEnv;
}

export interface EditorOptions extends ServerOptions {
  /** The user's settings. */
  settings?: Record<string, unknown>;
  /** Further folders, which make it a multi-root workspace. */
  folders?: string[];
  env?: Record<string, string>;
  viewport?: { width: number; height: number };
  /** Runs this module as `@vscode/test-electron` would. Its status comes in `suiteStatus`. */
  suite?: { developmentPath: string; testsPath: string };
}

export type Editor = Awaited<ReturnType<typeof openWindow>>;

/** For `describe.skipIf`. It says why on stderr, and under CI it throws instead. */
export function editorUnavailable(): boolean {
  const reason = editorMissing();
  if (reason && process.env.CI === 'true') throw new Error(reason);
  if (reason) console.warn(`SKIPPED: tests in VS Code. ${reason}`);
  return reason !== undefined;
}

/** Opens a fixture in an editor of its own, outside a test. Dispose of it before the fixture. */
export async function startEditor(box: Project, options: EditorOptions = {}): Promise<Editor> {
  const stage = new Stage();
  try {
    return Object.assign(await openWindow(stage, box, options), { dispose: () => stage.dispose() });
  } catch (error) {
    await stage.dispose();
    throw error;
  }
}

/** Opens a fixture in code-server, with out/bulkhead.vsix installed. Nothing of the stage's earlier windows is left. */
export async function openWindow(stage: Stage, box: Project, options: EditorOptions = {}) {
  const [server, browser] = await Promise.all([stage.server(options), stage.browser()]);
  const { folder, origin } = server;
  const driverSocket = join(mkdtempSync(join(folder, 'window-')), 'driver.sock');
  server.setWindowEnv({ ...box.env, ...options.env, TEST_DRIVER_SOCKET: driverSocket });
  const query = prepare(folder, box.root, options);

  const page = await browser.newPage();
  const workbench = new Workbench(page, driverSocket);
  try {
    page.setDefaultTimeout(START_PATIENCE_MS);
    if (options.viewport) await page.setViewportSize(options.viewport);
    await forgetEarlierWindows(page, origin);
    const suite = options.suite && (await attachSuite(page, query, origin, options.suite));
    await page.goto(`${origin}/?${query}`, { waitUntil: 'commit' });
    if (!suite) await workbench.ready();
    page.setDefaultTimeout(PATIENCE_MS);
    return Object.assign(workbench, {
      /** Holds `data` (settings and logs) and `extensions`. */
      folder,
      serverOutput: server.output,
      suiteStatus: suite?.status,
      dispose: () => workbench.close(),
    });
  } catch (error) {
    await workbench.close();
    throw error;
  }
}

/** The browser holds VS Code's layout, and the extensions' state and secrets. */
async function forgetEarlierWindows(page: Page, origin: string): Promise<void> {
  const session = await page.context().newCDPSession(page);
  await session.send('Storage.clearDataForOrigin', { origin, storageTypes: 'cookies,indexeddb,local_storage' });
  await session.detach();
}

function prepare(folder: string, root: string, options: EditorOptions): URLSearchParams {
  const user = join(folder, 'data/User');
  mkdirSync(user, { recursive: true });
  for (const name of readdirSync(user)) rmSync(join(user, name), { recursive: true, force: true, maxRetries: 5 });
  rmSync(join(folder, 'data/Machine/settings.json'), { force: true });
  writeFileSync(join(user, 'settings.json'), JSON.stringify({ ...SETTINGS, ...options.settings }, null, 2));
  if (!options.folders) return new URLSearchParams({ folder: root });
  const workspace = join(mkdtempSync(join(folder, 'workspace-')), 'project.code-workspace');
  writeFileSync(workspace, JSON.stringify({ folders: [root, ...options.folders].map((path) => ({ path })) }));
  return new URLSearchParams({ workspace });
}

async function attachSuite(
  page: Page,
  query: URLSearchParams,
  origin: string,
  suite: Required<EditorOptions>['suite'],
) {
  const remote = (path: string) => `${origin.replace('http:', 'vscode-remote:')}${path}`;
  const payload = [
    ['extensionDevelopmentPath', remote(suite.developmentPath)],
    ['extensionTestsPath', remote(suite.testsPath)],
  ];
  query.set('payload', JSON.stringify(payload));
  let finish: (status: number) => void;
  const status = new Promise<number>((resolve) => (finish = resolve));
  await page.exposeFunction('codeAutomationLog', () => {});
  await page.exposeFunction('codeAutomationExit', (code: number) => finish(code));
  return { status };
}

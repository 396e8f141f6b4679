import { cpSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { chromium, type BrowserContext } from 'playwright-core';
import { CHROMIUM, editorMissing, installBulkhead, startServer } from './server';
import { START_PATIENCE_MS } from './workbench';

/** What a server fixes at its start. Windows that agree on these share one. */
export interface ServerOptions {
  /** Folders of further extensions, each with its package.json. */
  extensions?: string[];
  /** Turns workspace trust on, so that the window starts in Restricted Mode. */
  trust?: boolean;
}

export type Server = Awaited<ReturnType<typeof startServer>> & { folder: string };

/** One Chromium and its code-servers, which show one window after another. Each is started when it is first needed. */
export class Stage {
  private folder?: string;
  private context?: Promise<BrowserContext>;
  private readonly servers = new Map<string, Promise<Server>>();

  /** It has a profile on disk, where Chromium keeps the workbench's compiled code for the next window. */
  browser(): Promise<BrowserContext> {
    return (this.context ??= chromium.launchPersistentContext(this.newFolder('profile'), {
      executablePath: CHROMIUM,
      args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE *.localhost', '--disable-gpu'],
      timeout: START_PATIENCE_MS,
      // Playwright's handler would keep this process alive. Chromium ends with it anyway.
      handleSIGTERM: false,
      viewport: { width: 1400, height: 900 },
      // Device pixels to each CSS pixel, for sharper screenshots.
      deviceScaleFactor: Number(process.env.BULKHEAD_PICTURE_SCALE ?? 1),
      permissions: ['clipboard-read', 'clipboard-write'],
      locale: 'en-US',
    }));
  }

  server({ extensions = [], trust = false }: ServerOptions): Promise<Server> {
    const key = JSON.stringify([extensions, trust]);
    if (!this.servers.has(key)) this.servers.set(key, this.startServer(extensions, trust));
    return this.servers.get(key)!;
  }

  async dispose(): Promise<void> {
    await Promise.allSettled([
      this.context?.then((context) => context.close()),
      ...[...this.servers.values()].map(async (server) => (await server).stop()),
    ]);
    if (this.folder) rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  private newFolder(name: string): string {
    const reason = editorMissing();
    if (reason) throw new Error(reason);
    this.folder ??= mkdtempSync(join(tmpdir(), 'bulkhead-code-'));
    return mkdtempSync(join(this.folder, `${name}-`));
  }

  private async startServer(extensions: string[], trust: boolean): Promise<Server> {
    const folder = this.newFolder('server');
    mkdirSync(join(folder, 'home'));
    await installBulkhead(join(folder, 'extensions'));
    for (const source of [join(__dirname, 'driver'), ...extensions]) {
      cpSync(source, join(folder, 'extensions', `test.${basename(source)}`), { recursive: true });
    }
    const deadline = Date.now() + START_PATIENCE_MS;
    // code-server gives its own child process only ten seconds to start.
    const start = (): ReturnType<typeof startServer> =>
      startServer(folder, trust).catch((error) =>
        /timed out/.test(error.message) && Date.now() < deadline ? start() : Promise.reject(error),
      );
    return { ...(await start()), folder };
  }
}

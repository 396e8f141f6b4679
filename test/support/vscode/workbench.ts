import { mkdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { FrameLocator, Locator, Page } from 'playwright-core';
import type * as vscode from 'vscode';
import { DOUBLE_CLICK_MS } from '../../../src/extension/ui/double-click';
import { PROJECT } from './server';

export const PATIENCE_MS = 120_000;
export const START_PATIENCE_MS = 240_000;
const CLOSE_PATIENCE_MS = 30_000;

const THEMES = {
  dark: ['Default Dark Modern', 'vs-dark'],
  light: ['Default Light Modern', 'vs'],
  contrast: ['Default High Contrast', 'hc-black'],
  'contrast-light': ['Default High Contrast Light', 'hc-light'],
};

type Match = string | RegExp;

/** Repeats an attempt until it gives something. */
export async function until<T>(what: string, attempt: () => Promise<T>, timeout = PATIENCE_MS) {
  const deadline = Date.now() + timeout;
  let failure: unknown;
  while (Date.now() < deadline) {
    const value = await attempt().catch((error) => void (failure = error));
    if (value) return value;
    await sleep(100);
  }
  throw new Error(`Gave up waiting for ${what}.`, { cause: failure });
}

/**
 * Clicks what may move or be redrawn at any moment, which would lose a click between the mouse's press and release.
 * It waits until a pointer could hit the target, and then clicks in one step.
 */
export async function click(target: Locator) {
  await target.click({ trial: true });
  await target.dispatchEvent('click');
}

/** A VS Code window. Locators wait by themselves; poll the methods that read text. */
export class Workbench {
  /** How many terminals the server was told to restore, since the last one was made. */
  private savedTerminals = 0;

  /** Make it before the page loads, so that it sees the window's connection. */
  constructor(
    readonly page: Page,
    private readonly driverSocket: string,
  ) {
    page.on('websocket', (socket) =>
      socket.on('framesent', ({ payload }) => {
        const calls = String(payload).split(/\$createProcess|\$setTerminalLayoutInfo/);
        if (calls.length > 1) this.savedTerminals = calls.at(-1)!.match(/"terminal":\d/g)?.length ?? 0;
      }),
    );
  }

  /** Runs a function in the extension host. It travels as source, so it can use only its arguments, which are JSON. */
  async evaluate<Args extends unknown[], T>(run: (api: typeof vscode, ...args: Args) => T, ...args: Args) {
    const socket = connect(this.driverSocket);
    socket.write(`${JSON.stringify({ source: run.toString(), args })}\n`);
    const { value, error } = JSON.parse(await text(socket));
    if (error) throw new Error(`In the extension host: ${error}`);
    return value as Awaited<T>;
  }

  /** Runs a command by its id, and waits for its result. */
  command(id: string, ...args: unknown[]) {
    return this.evaluate((api, id, args) => api.commands.executeCommand(id, ...args), id, args);
  }

  /** The same without waiting, for a command that asks something. */
  begin(id: string, ...args: unknown[]) {
    return this.evaluate((api, id, args) => void api.commands.executeCommand(id, ...args), id, args);
  }

  /** Waits until VS Code has activated Bulkhead, which it does once its own start is over. */
  async ready() {
    await this.page.locator('.monaco-workbench .statusbar').waitFor({ timeout: START_PATIENCE_MS });
    await until(
      'Bulkhead to activate',
      () => this.evaluate((api) => api.extensions.getExtension('bulkhead.bulkhead')?.isActive),
      START_PATIENCE_MS,
    );
  }

  /**
   * Reloads the window, with its terminals. VS Code saves their list half a second after a change, and not as it
   * unloads. It restores them seconds after extensions start, and a command that wants one sooner makes a new one.
   */
  async reload() {
    const hostPid = () => this.evaluate(() => process.pid);
    const countTerminals = () => this.evaluate((api) => api.window.terminals.length);
    await until('VS Code to save its terminals', async () => (await countTerminals()) === this.savedTerminals);
    const [before, terminals] = [await hostPid(), this.savedTerminals];
    await Promise.all([this.page.waitForEvent('load'), this.begin('workbench.action.reloadWindow').catch(() => {})]);
    await until('a new extension host', async () => (await hostPid()) !== before, START_PATIENCE_MS);
    await this.ready();
    await until('VS Code to restore its terminals', async () => (await countTerminals()) >= terminals);
  }

  /** Runs a command from the palette by its title, such as `Bulkhead: Run in Sandbox`. */
  async palette(title: string) {
    await this.begin('workbench.action.quickOpen', `>${title}`);
    await this.pick(title);
  }

  get quickInput(): Locator {
    return this.page.locator('.quick-input-widget');
  }

  /** Of the open picker. A closed one leaves its rows in the page. */
  quickPickRow(match: Match): Locator {
    return this.quickInput.locator('.monaco-list-row').filter({ hasText: match, visible: true }).first();
  }

  async pick(match: Match) {
    await click(this.quickPickRow(match));
  }

  /** Says for how long a site is allowed. That list ignores clicks in its first moments. */
  async pickSpan(match: string) {
    const row = this.quickPickRow(match);
    await row.waitFor();
    await sleep(DOUBLE_CLICK_MS);
    await row.click();
  }

  /** Types into the open input box or quick pick whose title, prompt or placeholder matches, and accepts. */
  async answer(question: Match, value: string) {
    const asked = this.quickInput.getByPlaceholder(question).or(this.quickInput.getByText(question));
    await asked.filter({ visible: true }).first().waitFor();
    const input = this.quickInput.locator('.quick-input-box input');
    await input.fill(value);
    await input.press('Enter');
  }

  /** A notification. Toasts hide after a while and show three at most, so this opens the notification centre. */
  async notification(match: Match): Promise<Locator> {
    const item = this.page.locator('.notifications-center .notification-list-item').filter({ hasText: match }).first();
    await until(`a notification with ${match}`, async () => {
      if (!(await this.page.locator('.notifications-center.visible').count())) {
        await this.command('notifications.showList');
      }
      return item.isVisible();
    });
    return item;
  }

  async clickNotification(match: Match, button: string) {
    await click((await this.notification(match)).getByRole('button', { name: button, exact: true }));
    await this.command('notifications.hideList');
  }

  /** The text of every notification on screen. */
  notifications(): Promise<string[]> {
    return this.page.locator('.notification-list-item-message').filter({ visible: true }).allInnerTexts();
  }

  /** A modal dialog. */
  get dialog(): Locator {
    return this.page.locator('.monaco-dialog-box');
  }

  async clickDialog(button: Match) {
    await this.dialog.getByRole('button', { name: button, exact: true }).click();
  }

  /** Runs a command that asks in a dialog, answers it, and waits for the command's end. */
  async confirm(button: string, id: string, ...args: unknown[]) {
    await Promise.all([this.command(id, ...args), this.clickDialog(button)]);
  }

  /** Picks from an open context menu, which ignores clicks in its first moments. */
  async clickMenu(title: string) {
    await this.page.getByRole('menuitem', { name: title, exact: true }).hover();
    await this.page.keyboard.press('Enter');
  }

  statusItem(id = 'status'): Locator {
    return this.page.locator(`.statusbar-item[id="bulkhead.bulkhead.${id}"]`);
  }

  async clickStatusItem() {
    await click(this.statusItem().locator('.statusbar-item-label'));
  }

  /** What the visible terminal shows, a line for each row. */
  async terminalText(): Promise<string> {
    const rows = await this.page.locator('.terminal-wrapper.active .xterm-rows > div').allTextContents();
    return rows.map((row) => row.replaceAll('\u00a0', ' ').trimEnd()).join('\n');
  }

  /** Types a line into the visible terminal. */
  async typeInTerminal(line: string) {
    const input = this.page.locator('.terminal-wrapper.active .xterm-helper-textarea');
    await input.focus();
    await this.page.keyboard.insertText(line);
    await input.press('Enter');
  }

  /** Shows one of the side bar's views, by its id and its title. */
  async view(id: string, title: string): Promise<Locator> {
    await this.command(`${id}.focus`);
    const header = this.page.locator('.pane-header .title').getByText(title, { exact: true });
    const pane = this.page.locator('.pane').filter({ has: header });
    await pane.waitFor();
    return pane;
  }

  row(view: Locator, match: Match): Locator {
    return view.locator('.monaco-list-row').filter({ hasText: match }).first();
  }

  /**
   * Clicks an inline action of a tree's row, and waits for its effect. The action shows only under the pointer. During
   * a refresh VS Code gives it no row, which Bulkhead reports, and only then is it clicked again.
   */
  async clickRowAction(view: Locator, match: Match, action: string, isDone: () => boolean | Promise<boolean>) {
    const row = this.row(view, match);
    let clicked = false;
    await until(`the action "${action}" of ${match}`, async () => {
      if (!clicked) {
        // Sooner after another row's action, it would be taken for a double click.
        await sleep(DOUBLE_CLICK_MS);
        await this.command('notifications.clearAll');
        // The last row's tooltip may cover this one for as long as the pointer rests.
        await this.page.mouse.move(0, 0);
        await row.hover({ timeout: 5000 });
        const button = row.getByRole('button', { name: action, exact: true, includeHidden: true });
        await button.click({ timeout: 5000, trial: true });
        await button.dispatchEvent('click');
        clicked = true;
        await this.command('notifications.showList');
      }
      clicked = !(await this.notifications()).join().includes('The list changed');
      return clicked && isDone();
    });
    await this.command('notifications.hideList');
  }

  /** The content of the webview that is showing. */
  webview(): FrameLocator {
    return this.page
      .locator('iframe.webview.ready')
      .filter({ visible: true })
      .contentFrame()
      .frameLocator('#active-frame');
  }

  async setSetting(name: string, value: unknown, scope: 'user' | 'workspace' = 'user') {
    await this.evaluate(
      (api, name, value, global) => api.workspace.getConfiguration().update(name, value ?? undefined, global),
      name,
      value,
      scope === 'user',
    );
  }

  async setTheme(theme: keyof typeof THEMES) {
    const [name, className] = THEMES[theme];
    await this.setSetting('workbench.colorTheme', name);
    await this.page.locator(`.monaco-workbench.${className}`).waitFor();
  }

  /** Closes editors, terminals, prompts and notifications, between tests that share a window. */
  async tidy() {
    if (await this.dialog.isVisible()) await this.page.keyboard.press('Escape');
    await this.evaluate(async (api) => {
      for (const terminal of api.window.terminals) terminal.dispose();
      await api.commands.executeCommand('workbench.action.closeQuickOpen');
      await api.commands.executeCommand('notifications.clearAll');
      await api.commands.executeCommand('notifications.hideList');
      await api.commands.executeCommand('workbench.action.closeAllEditors');
    });
    await until('the terminals to close', () => this.evaluate((api) => api.window.terminals.length === 0));
    await this.page.locator('.terminal-wrapper.active .xterm-rows').first().waitFor({ state: 'detached' });
  }

  /** Closes the window, with its terminals and its extension host, which the server would keep for its return. */
  async close() {
    const endTerminals = this.evaluate(async (api) => {
      for (const terminal of api.window.terminals) terminal.dispose();
      // The window answers in order, so by then it has told the server.
      await api.commands.executeCommand('notifications.clearAll');
    });
    // A window that has failed may never answer.
    await Promise.race([endTerminals.catch(() => {}), sleep(CLOSE_PATIENCE_MS, undefined, { ref: false })]);
    await this.page.close();
    await this.evaluate(() => process.kill(process.pid, 'SIGKILL')).catch(() => {});
  }

  /** Saves out/screenshots/NAME.png, and gives its path. */
  async screenshot(name: string): Promise<string> {
    const folder = join(PROJECT, 'out/screenshots');
    mkdirSync(folder, { recursive: true });
    const path = join(folder, `${name.replace(/[^\w.-]+/g, '-').slice(0, 100)}.png`);
    await this.page.screenshot({ path });
    return path;
  }
}

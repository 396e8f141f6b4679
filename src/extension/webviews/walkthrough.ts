import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Connection } from '../workspace/connection';
import type { Services } from '../services';
import { runInTerminal } from '../terminal/launch';

/** A reserved name, so that nothing is reached even if the user allows it. */
const ADDRESS = 'http://blocked.example/';

const MAX_ROUNDS = 3;
const MAX_WAITS = 15;
const SETTLE_MS = 700;

/** The active tab, if it could be a walkthrough's. The API gives those no input. */
function walkthroughTab(): vscode.Tab | undefined {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  return tab?.input === undefined ? tab : undefined;
}

/**
 * VS Code reads walkthroughs only when the first one is asked for, and on a new profile shows its own meanwhile, so
 * it is asked twice. Asking goes back to the first step, so it must stop before the user is under way.
 */
export async function openWalkthrough({ context }: Services): Promise<void> {
  const open = async (): Promise<void> => {
    await vscode.commands.executeCommand('workbench.action.openWalkthrough', `${context.extension.id}#start`);
    // The command returns before the tab is there.
    for (let waits = 0; waits < MAX_WAITS && !walkthroughTab(); waits++) await sleep(SETTLE_MS);
    await sleep(SETTLE_MS);
  };
  for (let round = 1; ; round++) {
    await open();
    if (walkthroughTab()) await open();
    const tab = walkthroughTab();
    // A tab that showed another walkthrough keeps that one's title.
    if (round === MAX_ROUNDS || !tab || !/^Walkthrough: (?!.*Bulkhead)/.test(tab.label)) return;
    await vscode.window.tabGroups.close(tab);
  }
}

export async function tryBlockedRequest(connection: Connection): Promise<void> {
  const line = `curl -sS ${ADDRESS} || wget -qO- ${ADDRESS}`;
  await runInTerminal(connection, { what: { line }, name: 'Blocked request' });
}

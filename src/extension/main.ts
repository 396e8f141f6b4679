import type * as vscode from 'vscode';
import { activateAgents } from './agents';
import { createApi } from './api';
import { activateCommands } from './commands';
import { Models } from './workspace/model';
import { activateNetworkPrompts } from './network';
import { activatePolicyOffer } from './policy-offer';
import { activateRunCommands } from './run/commands';
import { activateSandboxes } from './sandboxes';
import { activateSecrets } from './secrets';
import { Services } from './services';
import { activateStatusBar } from './status/bar';
import { activateTierMenu } from './status/menu';
import { activateStorage } from './storage';
import { putCliOnPath } from './terminal/path';
import { markUntrustedTerminals } from './trust';
import { activateAlerts } from './views/alerts';
import { activateBlockedView } from './views/blocked';
import { activateChangesView } from './views/changes';
import { activateDiffs } from './views/diff';
import { activateHints } from './views/hints';
import { activateHistoryView } from './views/history';
import { activatePorts } from './views/ports';
import { activateWebviews } from './webviews';

const PARTS: ((services: Services, models: Models) => void)[] = [
  markUntrustedTerminals,
  putCliOnPath,
  activateStatusBar,
  activateTierMenu,
  activateRunCommands,
  activateCommands,
  activatePolicyOffer,
  activateSecrets,
  activateNetworkPrompts,
  activateBlockedView,
  activatePorts,
  activateHints,
  activateDiffs,
  activateChangesView,
  activateHistoryView,
  activateStorage,
  activateAlerts,
  activateSandboxes,
  activateAgents,
  activateWebviews,
];

export function activate(context: vscode.ExtensionContext): ReturnType<typeof createApi> {
  const services = new Services(context);
  const models = new Models(services);
  for (const activatePart of PARTS) activatePart(services, models);
  return createApi(services);
}

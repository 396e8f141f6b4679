import * as vscode from 'vscode';
import { approvePolicy, reviewPolicy } from '../../policy/approval/approval';
import type { Connection } from '../workspace/connection';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { failureOf } from './channel';
import { Panel } from './panel';
import { openLayer } from './policy/documents';
import { brokenLayer } from './policy/layers';
import { reviewRequests, type ReviewContract, type ReviewView } from './protocol/review';

const UNTRUSTED = {
  kind: 'untrusted',
  message: "This workspace is not trusted, so the project's policy is ignored.",
  fix: 'If you trust its authors, trust the workspace. What its policy asks for then appears here.',
} as const;

function viewOf({ name, paths, choice }: Connection): ReviewView {
  const empty = { workspace: name, pending: [], digest: '' };
  try {
    const review = reviewPolicy(paths, choice);
    return review ? { ...empty, pending: review.pending, digest: review.digest } : { ...empty, obstacle: UNTRUSTED };
  } catch (error) {
    return { ...empty, obstacle: { ...failureOf(error), kind: 'broken' } };
  }
}

export function serveReview(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  const panel = new Panel<ReviewContract>(services, view);
  const { paths } = connection;
  const refresh = (): void => panel.update('view', viewOf(connection));
  panel.own(new PolicyWatch(connection, panel.coalesced(refresh)));
  panel.show('review', connection, reviewRequests, {
    load: refresh,
    approve({ digest }) {
      try {
        approvePolicy(paths, connection.choice, digest);
      } finally {
        refresh();
      }
    },
    edit: async () => void (await openLayer(paths, brokenLayer(paths, connection.choice) ?? 'project')),
    trust: async () => void (await vscode.commands.executeCommand('workbench.trust.manage')),
    close: () => void view.dispose(),
  });
}

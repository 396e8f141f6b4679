import type * as vscode from 'vscode';
import { BulkheadError } from '../../base/errors';
import { approvePolicy, reviewPolicy } from '../../policy/approval/approval';
import type { Connection } from '../workspace/connection';
import { PolicyWatch } from '../policy-watch';
import type { Services } from '../services';
import { Panel } from './panel';
import { openLayer } from './policy/documents';
import { reviewRequests, type ReviewContract } from './protocol/review';

export function serveReview(services: Services, view: vscode.WebviewPanel, connection: Connection): void {
  const panel = new Panel<ReviewContract>(services, view);
  const { paths } = connection;
  let isAsking = false;
  const refresh = (): void => {
    const review = reviewPolicy(paths, connection.choice);
    if (!review) {
      const fix = 'Run "Manage Workspace Trust" first, if you trust its authors.';
      throw new BulkheadError("This workspace is not trusted, so the project's policy is ignored.", fix);
    }
    isAsking = review.pending.length > 0;
    panel.update('view', { workspace: connection.name, pending: review.pending, digest: review.digest });
  };
  // A list that is being read is never swapped for another: a click meant for the old one would approve the new.
  const refreshSoon = panel.coalesced(() => (!isAsking || !view.visible) && refresh());
  panel.own(new PolicyWatch(connection, refreshSoon));
  panel.show('review', connection, reviewRequests, {
    load: refresh,
    approve({ digest }) {
      try {
        approvePolicy(paths, connection.choice, digest);
      } finally {
        refresh();
      }
    },
    edit: async () => void (await openLayer(paths, 'project')),
    close: () => void view.dispose(),
  });
}

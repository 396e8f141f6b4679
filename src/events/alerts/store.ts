import type { WorkspacePaths } from '../../base/paths';
import { workspaceFile, type StateFile } from '../../base/state-file';
import type { EventKind, Severity, Verdict } from '../journal/event';

/** Like events, told once in plain words. Its text may come from a sandbox, so show it as text. */
export interface Alert {
  /** The same for every repeat. */
  key: string;
  severity: Severity;
  kind: EventKind;
  verdict: Verdict;
  host?: string;
  what: string;
  command: string;
  commandId?: string;
  process?: string;
  /** The act was prevented. The command may have run on. */
  stopped: boolean;
  /** `alerts.stopOnSerious` ended the sandbox. */
  sandboxStopped?: boolean;
  /** On a `held` alert: false where nothing waits for an answer, as with commits that were set aside on a branch. */
  awaitsReview?: boolean;
  advice: string;
  count: number;
  lastTime: string;
}

type Place = Pick<WorkspacePaths, 'state'>;

export function alertsFile(place: Place): StateFile<{ alerts: Alert[] }> {
  return workspaceFile(place, 'alerts');
}

/** The alerts that nobody has dismissed, with or without a supervisor running. */
export function readAlerts(place: Place): Alert[] {
  return alertsFile(place).read()?.alerts ?? [];
}

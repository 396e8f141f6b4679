import { statSync } from 'node:fs';
import { messageOf } from '../base/errors';
import type { WorkspacePaths } from '../base/paths';
import { gatePath, statePath } from '../base/stored';
import { plural } from '../base/text';
import { namesIn } from '../files/host/tree';
import { Holds } from '../files/review/holds';
import { RETENTION } from '../files/review/retention';
import { NOT_HANDED_OVER, unlandedIn } from '../files/sync/unlanded';

/** What only a workspace's state has, and the project does not. */
export interface Work {
  held: number;
  /** The rest, in words. */
  unlanded: string[];
}

/** Read from the disk, so it needs no supervisor. What cannot be read counts as work. */
export function workIn(paths: Pick<WorkspacePaths, 'state'>, { running = false } = {}): Work {
  const others = (namesIn(statePath(paths, 'folders')) ?? []).map((id) => statePath(paths, 'folders', id));
  const work: Work = { held: 0, unlanded: [] };
  for (const state of [paths.state, ...others]) {
    const gate = statePath({ state }, 'files');
    try {
      work.held += new Holds(gatePath(gate, 'held'), () => {}).list().length;
      work.unlanded.push(...unlandedIn(gate), ...setAsideIn(gate));
    } catch (error) {
      work.unlanded.push(`whatever is in a record that cannot be read (${messageOf(error)})`);
    }
  }
  // That note stands for as long as a sandbox runs.
  work.unlanded = [...new Set(work.unlanded)].filter((words) => !running || words !== NOT_HANDED_OVER);
  return work;
}

/** Empty when all has reached the project. */
export function wordWork({ held, unlanded }: Work): string {
  return [...(held > 0 ? [plural(held, 'held change')] : []), ...unlanded].join('; and ');
}

function setAsideIn(gate: string): string[] {
  return (namesIn(gatePath(gate, 'setAside')) ?? [])
    .map((name) => gatePath(gate, 'setAside', name))
    .filter((folder) => Date.now() - statSync(folder).mtimeMs <= RETENTION.maxAgeMs)
    .map((folder) => `the copy that was set aside in ${folder}`);
}

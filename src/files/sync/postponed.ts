import type { Store } from '../review/store';
import { undo, type RepoUndo } from '../review/undo';
import { applyHolds, contentsOnHost, type ReviewContext } from './apply-discard';

/** Whether some apply or undo no longer has to wait. */
export async function anyPostponedIsDue({ postponed, writers, root }: Store): Promise<boolean> {
  const open = await writers.among(postponed.flatMap(({ files }) => files.map((path) => `${root}/${path}`)));
  return postponed.some(({ files }) => !files.some((path) => open.has(`${root}/${path}`)));
}

/**
 * Finishes each apply and undo that met an open file. One that meets it again is postponed again. The user chose between
 * two versions, so a file that either side has changed since stays held.
 */
export async function finishPostponed(context: ReviewContext, repos: RepoUndo): Promise<string[]> {
  const { store, reporter } = context;
  const done: string[] = [];
  const failures: unknown[] = [];
  for (const task of store.postponed.splice(0)) {
    try {
      if ((await store.writers.among(task.files.map((path) => `${store.root}/${path}`))).size > 0) {
        store.postponed.push(task);
      } else if ('undoes' in task) {
        if (store.history.get(task.undoes).heading?.undone)
          done.push(...(await undo(store, repos, task.undoes, reporter, { only: new Set(task.paths) })).restored);
      } else {
        const paths = Object.keys(task.versions).filter((path) => store.holds.all.has(path));
        const now = await contentsOnHost(store, paths);
        if (paths.length > 0 && paths.every((path) => now[path] === task.replaces[path]))
          done.push(...(await applyHolds(context, paths, task.versions)));
      }
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
  return done;
}

import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { workspacePaths } from '../../base/paths';
import { checkoutsOf, repositoryOf, type Checkout } from '../../base/repository';

/** What the user knows a worktree by. It is anyone's text. */
export function nameOfCheckout({ root, branch }: Pick<Checkout, 'root' | 'branch'>): string {
  return branch ?? basename(root);
}

/**
 * The worktrees whose sandboxes a window on `root` listens to. A window on one worktree hears only its own, so that
 * a window for each agent does not ask every question several times. A bare repository has no other window to ask in.
 */
export function worktreesHeardFrom(root: string): Checkout[] {
  const repository = repositoryOf(root);
  if (root !== repository.main && repository.main !== repository.commonDir) return [];
  return checkoutsOf(repository).filter((checkout) => existsSync(workspacePaths(checkout.root).state));
}

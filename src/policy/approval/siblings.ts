// An approval is of one content of one file, and counts in each of the repository's worktrees that has that content.
import { workspacePaths, type WorkspacePaths } from '../../base/paths';
import { checkoutsOf, repositoryOf, repositoryState } from '../../base/repository';
import { StateFile } from '../../base/state-file';
import { IN_REPOSITORY, repositoryPath } from '../../base/stored';
import type { PolicyDocument } from '../schema';

export interface SharedApproval {
  /** The workspace in which it was in force. */
  root: string;
  /** The file's path within a workspace. */
  name: string;
  policy: PolicyDocument;
  /** It was approved in a sibling, and takes the place of that workspace's own approval. */
  inherited?: boolean;
}

export function sharedApprovals(paths: WorkspacePaths): StateFile<{ approvals: SharedApproval[] }> {
  const { format, fields } = IN_REPOSITORY.approvals;
  return new StateFile(repositoryPath(repositoryState(paths), 'approvals'), format, fields);
}

export function mainOf({ root, home }: WorkspacePaths): WorkspacePaths {
  return workspacePaths(repositoryOf(root).main, home);
}

/** The repository's other workspaces, the main checkout first. */
export function siblingsOf({ root, home }: WorkspacePaths): WorkspacePaths[] {
  return checkoutsOf(repositoryOf(root)).flatMap((each) => (each.root === root ? [] : workspacePaths(each.root, home)));
}

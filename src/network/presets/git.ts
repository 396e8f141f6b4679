import { approvedRemotes, approveRemotes, readRemotes } from '../../policy/approval/git-remotes';
import type { Ecosystem } from './ecosystem';
import { gitFetchOnly, registryAt } from './registry';

export const git: Ecosystem = {
  registries({ paths }) {
    const remotes = readRemotes(paths.root);
    // Turned on in the user's own policy, the preset takes the remotes that it finds at its first use.
    if (!approvedRemotes(paths)) approveRemotes(paths);
    const approved = approvedRemotes(paths) ?? [];
    return remotes.filter(({ url }) => approved.includes(url)).flatMap(({ written }) => registryAt(written));
  },
  rules: gitFetchOnly,
};

import type { WorkspacePaths } from '../../base/paths';
import { workspaceFile, type StateFile } from '../../base/state-file';

/** A workspace's volume claim in one namespace, and the way there. Its name is random, and is its pod's too. */
export interface Claim {
  context: string;
  namespace: string;
  kubeconfig: string;
  name: string;
}

/** The one used last comes first. */
export class Claims {
  private readonly file: StateFile<{ claims: Claim[] }>;

  constructor(paths: Pick<WorkspacePaths, 'state'>) {
    this.file = workspaceFile(paths, 'clusterClaims');
  }

  get all(): Claim[] {
    return this.file.read()?.claims ?? [];
  }

  use(claim: Claim): void {
    this.file.write({ claims: [claim, ...this.all.filter(({ name }) => name !== claim.name)] });
  }

  forget(claim: Claim): void {
    this.file.write({ claims: this.all.filter(({ name }) => name !== claim.name) });
  }
}

import { printable } from '../../base/text';
import { findUnshareable } from '../../files/folders/shared';
import { wordFolders } from '../../policy/openings';
import type { Command, Part, Workspace } from '../part';

/** A write to a shared folder cannot be held, so what would have been is reported when the command ends. */
export class SharedPart implements Part {
  constructor(private readonly workspace: Workspace) {}

  async afterCommand(command: Command): Promise<void> {
    const { workspace } = this;
    for (const folder of this.folders()) {
      const found = findUnshareable(workspace.paths.root, folder, workspace.policy().files);
      if (!found) continue;
      const { path } = found;
      const reason = `${printable(path, 300)} appeared in a shared folder, with no review: ${found.reason}.`;
      workspace.record(
        { kind: 'file', verdict: 'allowed', code: 'shared-unreviewed', severity: 'serious', path, reason },
        command,
      );
    }
  }

  notes(): string[] {
    return wordFolders('share', this.folders());
  }

  private folders(): string[] {
    const { mode, share } = this.workspace.policy().files;
    return mode === 'direct' ? [] : share;
  }
}

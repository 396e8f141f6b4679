import { printable } from '../../base/text';
import { findUnshareable } from '../../files/folders/shared';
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
    const names = this.folders().map((folder) => printable(folder, 100));
    return names.length > 0 ? [`Shared live, with no review and no undo: ${names.join(', ')}.`] : [];
  }

  private folders(): string[] {
    const { mode, share } = this.workspace.policy().files;
    return mode === 'direct' ? [] : share;
  }
}

import { destinationOf } from '../../base/paths';
import type { TemporaryMethods } from '../../control/api/temporary';
import { Carrier } from '../../files/temporary/carrier';
import { OutsideFolder } from '../../files/temporary/outside';
import { TemporaryRecord } from '../../files/temporary/record';
import { TEMPORARY_FOLDER } from '../../guest-link/protocol';
import type { Part, Workspace } from '../../sandbox/part';
import { createTemporaryPart } from '../../sandbox/parts/temporary';
import type { Handlers } from './handlers';

/** Answers agents' hooks about the temporary folder, whether or not a sandbox is running. */
export class TemporaryService {
  readonly methods: Handlers<TemporaryMethods> = {
    'temporary.use': async ({ uses, folder }) => ({ obstacle: await this.carrier().beforeTool(uses, folder) }),
  };
  private opened?: Carrier;

  constructor(private readonly workspace: Workspace) {}

  createPart(): Part {
    return createTemporaryPart(() => this.carrier());
  }

  forgetKept(): Promise<void> {
    return this.carrier().forgetKept();
  }

  /** Opened late, so that a damaged record fails a request, and not the supervisor's start. */
  private carrier(): Carrier {
    const { paths, record } = this.workspace;
    const reason = "A command's file was copied to your computer, for the agent's own file tool.";
    this.opened ??= new Carrier(
      new OutsideFolder(destinationOf(TEMPORARY_FOLDER)),
      new TemporaryRecord(paths),
      (path) => record({ kind: 'file', verdict: 'allowed', code: 'temporary-copied', reason, path }),
    );
    return this.opened;
  }
}

import { joinMakers, LatestMakers } from '../review/credit';
import { isDotenv } from '../rules/patterns';
import type { Reporter } from '../types';
import type { SyncState } from './sync-state';
import type { Reported } from './transport/sandbox-files';

/** Gives the commands behind the guest's process trees. With none, a change goes to whoever's round lands it. */
export type MakersOf = (execs: string[]) => Reporter[];

/** Notes who may have made each change as it is reported, since its command may have ended by the time that it lands. */
export class Makers {
  readonly ofGit = new LatestMakers();
  /** New keys of a masked file land after the round that held them. */
  readonly ofDotenv = new LatestMakers();

  constructor(
    private readonly state: SyncState,
    private readonly makersOf: MakersOf = () => [],
  ) {}

  /** The reports that are not among `files` are git's. */
  note(reports: Reported[], files: Set<Reported>): void {
    const known = new Map<string[] | undefined, Reporter[]>();
    for (const report of reports) {
      const makers = known.get(report.execs) ?? this.makersOf(report.execs ?? []);
      known.set(report.execs, makers);
      if (files.has(report)) report.makers = joinMakers(this.state.pending.get(report.path)?.makers, makers);
      else this.ofGit.add(makers);
      if (isDotenv(report.path)) this.ofDotenv.add(makers);
    }
  }
}

import type { GuestClient } from '../../guest-link/client';
import { loggingFaults } from '../../guest-link/listeners';
import { WATCH, type Coverage, type Finding } from '../../guest-link/protocol';
import type { Policy } from '../../policy/types';
import type { Decoy } from './decoys';
import { RUNTIME_SOCKETS } from './findings';

type WatchSetting = Policy['alerts']['watch'];

/** Between two collections. Meanwhile the guest folds repeats, so a flood costs the host little. */
const COLLECT_DELAY_MS = 100;
const COLLECT_TIMEOUT_MS = 20_000;

export interface Watch {
  coverage: Coverage;
  /** Afterwards, all that the guest had seen has been handed over. It never rejects. */
  collect(nothingWaits?: boolean): Promise<void>;
}

/** Has the guest install its filter and plant the decoys. Throws when it cannot have a filter. */
export async function startWatch(
  guest: GuestClient,
  setting: WatchSetting,
  decoys: Decoy[],
  found: (finding: Finding) => void,
): Promise<Watch> {
  let collecting = Promise.resolve();
  const collect = (): Promise<void> =>
    (collecting = collecting
      .then(() => guest.call(WATCH.take, {}, { timeoutMs: COLLECT_TIMEOUT_MS }))
      // A guest that is gone raises an alert of its own.
      .then(
        (taken) => taken.forEach(loggingFaults('a finding', found)),
        () => {},
      ));
  let scheduled = false;
  guest.on(WATCH.found, () => {
    if (scheduled) return;
    scheduled = true;
    void collecting.then(() =>
      setTimeout(() => {
        scheduled = false;
        void collect();
      }, COLLECT_DELAY_MS),
    );
  });
  const request = { watch: setting, decoys, sockets: RUNTIME_SOCKETS };
  return {
    coverage: await guest.call(WATCH.start, request),
    collect: (nothingWaits) => (nothingWaits ? collecting : collect()),
  };
}

/** What goes unreported, in plain words. */
export function blindSpots(setting: WatchSetting, { calls, connections, reads }: Coverage): string[] {
  if (setting === 'off') {
    return ['`alerts.watch` is off: attempts to get out still fail, but they and reads of decoy keys raise no alert.'];
  }
  const traced = calls === 'trace';
  return [
    calls === 'none' && 'This version of Linux cannot report attempts to get out. They still fail.',
    calls === 'taken' &&
      "Attempts to get out still fail, but raise no alert: another program holds Linux's one listener for them. " +
        'WSL does with mirrored networking. Set `networkingMode=nat` in .wslconfig, and run `wsl --shutdown`.',
    traced && 'A program under a debugger is not watched on this tier.',
    traced && connections && 'With `alerts.watch` on, a program under a debugger cannot connect to anything.',
    traced &&
      !connections &&
      'Connections to bare addresses are only counted, and those to services such as Docker fail without an alert. Set `alerts.watch` to "on" to see each.',
    reads === 'inotify' && 'The process that is named for a read of a decoy key may be a guess.',
    reads === 'none' && 'Reads of decoy keys are not watched here.',
  ].filter((note) => note !== false);
}

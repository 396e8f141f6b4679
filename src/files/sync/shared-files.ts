import { gatePath } from '../../base/stored';
import { namesIn } from '../host/tree';
import { SyncState, type BaseEntry } from './sync-state';

/** What some tier's copy last had at a path. It only reads, so a sandbox may be running. */
export function lastShared(gateFolder: string, path: string): Readonly<BaseEntry> | undefined {
  const copies = gatePath(gateFolder, 'copies');
  return (namesIn(copies) ?? []).flatMap(
    (name) => new SyncState(`${copies}/${name}/base.jsonl`).base.get(path) ?? [],
  )[0];
}

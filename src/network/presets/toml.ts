import { parse } from 'smol-toml';
import { tableOf, type Table } from '../../policy/text/loose-data';
import type { PresetContext } from './ecosystem';
import { readUserFile } from './user-config';

/** A file that the tool itself could not read counts as empty. */
export function readUserToml(context: PresetContext, path: string): Table {
  try {
    return tableOf(parse(readUserFile(context, path) ?? ''));
  } catch {
    return {};
  }
}

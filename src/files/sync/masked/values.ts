import type { WorkspacePaths } from '../../../base/paths';
import { statePath } from '../../../base/stored';
import { maskedNames, placeholderOf } from '../../dotenv/mask';
import { HostTree } from '../../host/tree';
import { isPlainPath } from '../../names';
import { isDotenv } from '../../rules/patterns';
import { dotenvAt } from '../../host/dotenv-file';

/** A key of which the sandbox has a placeholder. */
interface MaskedKey {
  file: string;
  name: string;
  placeholder: string;
}

/** The real values behind one sandbox's masked files, for the gateway. None is kept: each is read when it is needed. */
export class MaskedValues {
  private known = { given: '[]', keys: [] as MaskedKey[] };

  /** `given` has the masked text of each file, by its path. */
  constructor(
    private readonly paths: Pick<WorkspacePaths, 'root' | 'state'>,
    private readonly given: () => ReadonlyMap<string, string>,
  ) {}

  keys(): MaskedKey[] {
    const files = [...this.given()];
    const given = JSON.stringify(files);
    if (given === this.known.given) return this.known.keys;
    const keys = files.flatMap(([file, text]) => {
      const place = { state: statePath(this.paths, 'files'), path: file };
      return maskedNames(place, text).map((name) => ({ file, name, placeholder: placeholderOf(place, name) }));
    });
    return (this.known = { given, keys }).keys;
  }

  read(file: string, name: string): string | undefined {
    const tree = new HostTree(this.paths.root);
    if (!isPlainPath(file) || !isDotenv(file) || !tree.entry(file)) return undefined;
    const parsed = dotenvAt(tree.absolute(file));
    return 'problem' in parsed ? undefined : parsed.assignments.get(name)?.value;
  }
}

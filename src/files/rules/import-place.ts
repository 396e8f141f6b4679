import { userHome, type WorkspacePaths } from '../../base/paths';
import type { Place } from '../../policy/import/draft';
import { loadPolicy } from '../../policy/layers/load';
import { createClassifier, type Classifier } from './patterns';

/** An import may take values from the files that another names. Commands could then read those, so it must know what is hidden. */
export function importPlace(paths: WorkspacePaths): Place {
  let classifier: Classifier | undefined;
  const isHidden = (path: string): boolean => {
    classifier ??= createClassifier(loadPolicy(paths, {}).policy.files);
    return classifier.hidden(path) !== undefined;
  };
  return { root: paths.root, home: userHome(), isHidden };
}

import { isWithin, realPath, type Environment } from '../../base/paths';
import { findProgram } from '../../base/programs';
import type { Hint } from '../../control/api/hints';
import type { Failure } from './hint';
import { NPX_DOWNLOADS } from './mentions';

/** A name with no version, for which npx would take an installed program. */
const NPX = /\bnpx (?:(?:-y|--yes) )?(\w[\w.-]*)(?![\w.@/-])/;

/** npm has one global folder, and inside that is the sandbox's own. The user's programs are on `PATH` there too. */
export function hintsForNpx({ line, output }: Failure, env: Environment, root: string): Hint[] {
  const name = NPX.exec(line)?.[1];
  if (!name || !(NPX_DOWNLOADS.test(output) || /\bcode E40[34]\b/.test(output))) return [];
  const program = findProgram(name, env);
  const real = program && realPath(program);
  if (!real?.includes('/lib/node_modules/') || isWithin(root, real)) return [];
  return [
    {
      why: `In the sandbox, npx does not find the ${name} that the user has installed globally. To use that one, run \`${name}\` without npx.`,
    },
  ];
}

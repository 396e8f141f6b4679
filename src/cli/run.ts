import { ownsTerminal, runAttached } from './attach';
import { cliContext, reportFailure, type GlobalFlags } from './context';
import { askAboutPackages } from './packages';

/**
 * Reads `[--tier T] [--policy FILE] [--workspace DIR] [--] PROGRAM ARG...`, where all that follows the program is the
 * program's. Undefined for anything else, such as `--help`, which the full parser answers.
 */
export function parseRunArguments(args: string[]): { flags: GlobalFlags; argv: string[] } | undefined {
  const flags: GlobalFlags = {};
  const rest = [...args];
  while (rest[0]?.startsWith('-')) {
    const word = rest.shift() ?? '';
    if (word === '--') break;
    const [, name, inline] = /^--(tier|policy|workspace)(?:=(.*))?$/s.exec(word) ?? [];
    if (!name) return undefined;
    flags[name as keyof GlobalFlags] = inline ?? rest.shift();
  }
  return rest.length > 0 ? { flags, argv: rest } : undefined;
}

export async function runProgram(flags: GlobalFlags, argv: string[]): Promise<number> {
  const { client, cwd } = cliContext(flags);
  const { status, packagesDiffer } = await runAttached(client, { what: { argv }, cwd, origin: 'cli' });
  if (packagesDiffer && ownsTerminal()) await askAboutPackages(client).catch(reportFailure);
  return status;
}

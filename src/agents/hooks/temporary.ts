import { relative, resolve } from 'node:path';
import { BulkheadError } from '../../base/errors';
import { isWithin, namesOf, userHome, type Environment } from '../../base/paths';
import type { SupervisorClient } from '../../control/client';
import type { TemporaryUse } from '../../files/temporary/carrier';
import { toInsert, toWrite } from '../../files/temporary/claims';
import { TEMPORARY_FOLDER } from '../../guest-link/protocol/constants';
import type { FileChange, FileUse } from './protocols';

interface Context {
  client: SupervisorClient;
  env: Environment;
  cwd: string;
  /** A folder that the agent made for this session's temporary files. */
  sessionFolder?: string;
}

/**
 * Lets the supervisor carry the files of the temporary folder that a tool is about to use. Gives the reason why the
 * tool must not go ahead, if there is one.
 */
export async function carryTemporary(use: FileUse, context: Context): Promise<string | undefined> {
  const { client, env, cwd, sessionFolder } = context;
  const { root, home } = client.paths;
  // No sandbox starts for an agent without a project.
  if (namesOf(userHome(env)).some((each) => isWithin(root, each))) return undefined;
  const nameOf = (written: string | undefined): string | undefined => {
    if (written === undefined || written.includes('\0')) return undefined;
    const path = resolve(cwd, written);
    const top = namesOf(TEMPORARY_FOLDER).find((each) => isWithin(each, path));
    const apart = top && [root, home, userHome(env)].flatMap(namesOf).some((each) => isWithin(each, path));
    return top && !apart ? relative(top, path) || undefined : undefined;
  };
  const uses = [...(use.reads ?? []).map((path): FileChange => ({ path })), ...(use.changes ?? [])].flatMap(
    ({ path, from, content, inserted, removes }): TemporaryUse[] => {
      const name = nameOf(path);
      if (name === undefined) return [];
      if (content !== undefined) return [{ name, ...toWrite(content) }];
      return [{ name, from: nameOf(from), removes, ...(inserted !== undefined && toInsert(inserted)) }];
    },
  );
  const folder = nameOf(sessionFolder);
  if (uses.length === 0 && (folder === undefined || use.reads || use.writes)) return undefined;
  try {
    return (await client.call('temporary.use', { uses, folder })).obstacle;
  } catch (error) {
    // An older supervisor is still serving. The released one gives this refusal no code.
    if (error instanceof BulkheadError && error.message.includes('has no method')) return undefined;
    throw error;
  }
}

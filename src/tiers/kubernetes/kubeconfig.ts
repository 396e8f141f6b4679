import { delimiter, join, resolve } from 'node:path';
import { realpathSync } from 'node:fs';
import { BulkheadError } from '../../base/errors';
import { isWithin, userHome, type Environment } from '../../base/paths';
import { pathOutside } from '../../base/programs';
import { printable } from '../../base/text';

/** `verify` makes up a user's home and proxy. It hands on the real ones, as JSON in this variable. */
export const KUBECTL_VARIABLES = 'BULKHEAD_KUBECTL_VARIABLES';
export const FOR_KUBECTL = /^(HOME|XDG_\w+|GOOGLE_\w+|\w+_proxy)$/i;

/** The user's variables, as kubectl and its credential plug-ins need them, with `KUBECONFIG` spelled out. */
export function kubectlEnvironment(root: string, given: Environment): Environment & { KUBECONFIG: string } {
  const real = given[KUBECTL_VARIABLES];
  const kept = Object.entries(given).filter(([name]) => !real || !FOR_KUBECTL.test(name));
  const env = { ...Object.fromEntries(kept), ...(JSON.parse(real ?? '{}') as Environment) };
  const files = (env.KUBECONFIG || join(userHome(env), '.kube/config')).split(delimiter).filter(Boolean);
  return {
    ...env,
    PATH: root ? pathOutside(root, env.PATH) : env.PATH,
    KUBECONFIG: files.map((file) => resolve(root || '/', file)).join(delimiter),
  };
}

/** A kubeconfig can name any program, which kubectl then runs on this machine. */
export function assertOutOfReach(kubeconfig: string, writable: string[]): void {
  const reached = (file: string): boolean =>
    writable.some((folder) => isWithin(folder, file) || isWithin(realOrSame(folder), realOrSame(file)));
  const file = kubeconfig.split(delimiter).find(reached);
  if (file === undefined) return;
  throw new BulkheadError(
    `The kubeconfig ${printable(file, 300)} is in a folder that the sandbox can write, and it can name programs to run on your computer.`,
    'Move it out of that folder, and set KUBECONFIG to its full path.',
  );
}

function realOrSame(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return path;
  }
}

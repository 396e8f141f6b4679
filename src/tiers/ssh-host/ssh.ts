import { execa, type ResultPromise } from 'execa';
import type { Environment } from '../../base/paths';
import { SESSION_OPTIONS, sshArguments } from './target';

const LAST_OUTPUT_MS = 1000;

/** With a session of its own, `ssh` for a jump host finds no terminal to ask on, and fails instead of hanging. */
export function sshOptions(env: Environment): { env: Environment; extendEnv: false; reject: false; detached: true } {
  return { env: { ...env, SSH_ASKPASS_REQUIRE: 'never' }, extendEnv: false, reject: false, detached: true };
}

/**
 * `sshArguments`, with the options that only some releases know. `IgnoreUnknown` will not do for those: it would take
 * the place of the user's own, which is how a configuration from a Mac gets by elsewhere.
 */
export async function sessionArguments(target: string, env: Environment, first: string[] = []): Promise<string[]> {
  const trial = [...SESSION_OPTIONS.flatMap((option) => ['-o', option]), '-V'];
  const { failed } = await execa('ssh', trial, { ...sshOptions(env), stdio: 'ignore' });
  return sshArguments(target, env, failed ? first : [...first, ...SESSION_OPTIONS]);
}

/**
 * A proxy command or a ControlMaster shares the pipes of `ssh`, and holds them for as long as its own link hangs. This
 * has the child settle when `ssh` itself is gone. It needs the process group that `sshOptions` gives.
 */
export function endWithSsh(child: Pick<ResultPromise, 'pid' | 'once' | 'stdout' | 'stderr'>): void {
  child.once('exit', () => {
    try {
      // As `ssh` does to its proxy command, but only after a session that went well.
      if (child.pid) process.kill(-child.pid, 'SIGHUP');
    } catch {
      // Nothing was left.
    }
    setTimeout(() => [child.stdout, child.stderr].forEach((pipe) => pipe?.destroy()), LAST_OUTPUT_MS).unref();
  });
}

import { execa } from 'execa';
import { userHome, type Environment } from '../../base/paths';
import { placeholderFor } from '../../policy/placeholder';
import type { MaskedKey, Secret } from '../access/client';
import { refusals } from '../access/refusal';
import type { Workspace } from '../access/workspace';
import { coversKey, NO_DOTENV_FILES, readKey } from './dotenv';
import type { EditorValues } from './editor-values';

const COMMAND_TIMEOUT_MS = 60_000;
/** Tokens from commands often expire within the hour. */
const COMMAND_KEPT_MS = 5 * 60_000;
/** A sandbox must not be able to run a failing command, and its prompts, without end. */
const FAILURE_KEPT_MS = 10_000;
const MAX_VALUE_BYTES = 16 * 1024;

/** Where the policy's secrets get their values. These stay in this process's memory. */
export class Secrets {
  private readonly fromCommands = new Map<string, { value: Promise<string>; until: number }>();

  constructor(
    private readonly workspace: Pick<Workspace, 'paths' | 'policy'>,
    private readonly editor: EditorValues,
    readonly dotenv = NO_DOTENV_FILES,
  ) {}

  /** A value is looked up only when a request needs it. A key in several .env files has a placeholder for each. */
  declared(env: Environment): Secret[] {
    return Object.entries(this.workspace.policy().secrets).flatMap(([name, { from, ...rule }]) => {
      const secret = (from: string, placeholder: string, masked?: boolean): Secret => ({
        ...rule,
        name,
        placeholder,
        masked,
        value: async () => usable(name, await this.read(name, from, env)),
      });
      const keys = this.maskedBy(from);
      if (keys.length === 0) return [secret(from, placeholderFor(this.workspace.paths.state, name))];
      return keys.map((key) => secret(`dotenv:${key.name}@${key.file}`, key.placeholder, true));
    });
  }

  /**
   * Leaves out those known to have no value, so that tools go on without them as they would outside. Also those that a
   * program finds in a .env file, whose value a variable of the same name would overrule.
   */
  offered(env: Environment): Secret[] {
    const { secrets } = this.workspace.policy();
    return this.declared(env).filter(({ name, masked }) => {
      const [source, key] = split(secrets[name]?.from ?? '');
      if (source !== 'dotenv') return source !== 'env' || Boolean(env[key]);
      return masked ? readKey(key).name !== name : Boolean(this.fromDotenv(key));
    });
  }

  private maskedBy(from: string): MaskedKey[] {
    const [source, key] = split(from);
    return source === 'dotenv' ? this.dotenv.keys().filter((each) => coversKey(key, each)) : [];
  }

  private fromDotenv(key: string): string | undefined {
    const { name, file = '.env' } = readKey(key);
    return this.dotenv.read(file, name);
  }

  private async read(name: string, from: string, env: Environment): Promise<string> {
    const [source, key] = split(from);
    if (source === 'command') return this.fromCommand(name, key, env);
    if (source === 'dotenv') {
      const value = this.fromDotenv(key);
      if (value) return value;
      const { name: wanted, file = '.env' } = readKey(key);
      throw refusals.secretUnavailable(name, `${file} does not set ${wanted}`, 'Ask the user to set it there.');
    }
    const values = source === 'env' ? env : this.editor.secrets;
    const value = Object.hasOwn(values, key) ? values[key] : undefined;
    if (value) return value;
    throw source === 'env'
      ? refusals.secretUnavailable(name, `${key} is not set outside`, `Ask the user to set ${key}.`)
      : refusals.secretUnavailable(
          name,
          'VS Code has not provided it',
          'Ask the user to set it in VS Code, in this workspace.',
        );
  }

  private fromCommand(name: string, line: string, env: Environment): Promise<string> {
    const known = this.fromCommands.get(line);
    if (known && known.until > Date.now()) return known.value;
    // Not in the project, whose files could steer the tool.
    const options = { env, extendEnv: false, cwd: userHome(env), timeout: COMMAND_TIMEOUT_MS, reject: false } as const;
    const run = execa('/bin/sh', ['-c', line], {
      ...options,
      stdin: 'ignore',
      stderr: 'ignore',
      maxBuffer: MAX_VALUE_BYTES,
    });
    // The timeout ends the shell alone, and its children would hold the pipe open.
    run.once('exit', (_status, signal) => signal && run.stdout.destroy());
    const value = run.then(({ failed, stdout, exitCode }) => {
      entry.until = Date.now() + (failed || !stdout ? FAILURE_KEPT_MS : COMMAND_KEPT_MS);
      if (!failed && stdout) return stdout;
      // Its output may hold the secret, so none of it is quoted.
      const why = failed ? `its command failed (status ${exitCode ?? 'none'})` : 'its command printed nothing';
      throw refusals.secretUnavailable(name, why, 'Ask the user to try that command, and to sign in if it says so.');
    });
    const entry = { value, until: Infinity };
    this.fromCommands.set(line, entry);
    return value;
  }
}

function split(from: string): [source: string, key: string] {
  const colon = from.indexOf(':');
  return [from.slice(0, colon), from.slice(colon + 1)];
}

function usable(name: string, raw: string): string {
  const value = raw.trim();
  if (value !== '' && !/\p{Cc}/u.test(value)) return value;
  throw refusals.secretUnavailable(name, 'it is not one line of text', 'Ask the user to check its source.');
}

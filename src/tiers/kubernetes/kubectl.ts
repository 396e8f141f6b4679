// All that reaches a cluster goes through the user's own kubectl, so contexts, credentials and proxies work as they do there.
import { spawn, type ChildProcessWithoutNullStreams } from 'node:child_process';
import { text } from 'node:stream/consumers';
import { BulkheadError } from '../../base/errors';
import type { Environment } from '../../base/paths';
import { afterAwake, bound, inSeconds } from '../../base/patience';
import { findProgram } from '../../base/programs';
import { printable } from '../../base/text';
import { kubectlFault, NOT_FOUND, type Where } from './faults';

const MAX_COMPLAINT = 8000;

export interface Session {
  process: ChildProcessWithoutNullStreams;
  /** What it printed as errors, and its status. */
  ended: Promise<{ status: number | null; said: string }>;
}

function start(env: Environment, args: string[], signal?: AbortSignal): Session {
  const program = findProgram('kubectl', env);
  if (!program)
    throw new BulkheadError(
      'The policy names a Kubernetes cluster, and `kubectl` is not on your PATH.',
      'Install kubectl 1.30 or later, or remove `kubernetes` from the policy.',
    );
  // Not in the project, where a credential plug-in might find settings that a sandbox wrote.
  const child = spawn(program, args, { env, cwd: '/', signal, killSignal: 'SIGKILL' });
  let said = '';
  child.stderr.on('data', (chunk: Buffer) => (said = (said + chunk.toString()).slice(-MAX_COMPLAINT)));
  child.stdin.on('error', () => {});
  const ended: Session['ended'] = new Promise((resolve) => {
    child.on('error', (error) => resolve({ status: null, said: error.message }));
    child.on('close', (status) => resolve({ status, said }));
  });
  return { process: child, ended };
}

/** A credential plug-in that waits for a login outlives kubectl's own time limit, and holds its output open. */
async function finish({ process: child, ended }: Session, where: Where, ms: number, input = ''): Promise<string> {
  child.stdin.end(input);
  let cancel = (): void => {};
  const late = new Promise<never>((_, reject) => {
    cancel = afterAwake(ms, () => {
      child.kill('SIGKILL');
      reject(kubectlFault(where, `timed out after ${inSeconds(ms)}`));
    });
  });
  const [output, { status, said }] = await Promise.race([Promise.all([text(child.stdout), ended]), late]).finally(
    cancel,
  );
  if (status !== 0) throw kubectlFault(where, said);
  return output;
}

interface Kubeconfig {
  'current-context'?: string;
  contexts?: Array<{ name: string; context?: { namespace?: string } }> | null;
}

/** It asks no cluster. */
export async function readContexts(env: Environment): Promise<Array<Where & { current: boolean }>> {
  const viewed = finish(
    start(env, ['config', 'view', '-o', 'json']),
    { context: '', namespace: '' },
    bound('engine', env),
  );
  const config = JSON.parse(await viewed) as Kubeconfig;
  return (config.contexts ?? []).map(({ name, context }) => ({
    context: name,
    namespace: context?.namespace || 'default',
    current: name === config['current-context'],
  }));
}

/** One namespace of one cluster. Requests are raw, which spares kubectl its survey of the API. */
export class Cluster {
  constructor(
    readonly where: Where,
    readonly env: Environment,
    private readonly signal?: AbortSignal,
  ) {}

  static async choose(wanted: Partial<Where>, env: Environment): Promise<Where> {
    const contexts = await readContexts(env);
    const found = contexts.find(({ context, current }) => (wanted.context ? context === wanted.context : current));
    if (found) return { context: found.context, namespace: wanted.namespace ?? found.namespace };
    const names = printable(contexts.map(({ context }) => context).join(', '), 300);
    throw new BulkheadError(
      `Your kubeconfig has no ${wanted.context ? `context named ${printable(wanted.context)}` : 'current context'}.`,
      names
        ? `Set \`kubernetes.context\` to one of these: ${names}.`
        : 'Sign in to the cluster so that `kubectl` works, or set KUBECONFIG.',
    );
  }

  /** The same, with requests that end when `signal` fires. */
  until(signal: AbortSignal): Cluster {
    return new Cluster(this.where, this.env, signal);
  }

  /** Undefined when there is no such thing. `path` is below the namespace, unless it starts with a slash. */
  get<Answer>(path: string, ms?: number): Promise<Answer | undefined> {
    return this.request<Answer>(['get', '--raw', this.url(path)], ms).catch(ignoreMissing);
  }

  create<Answer>(path: string, body: object): Promise<Answer> {
    return this.request(['create', '--raw', this.url(path), '-f', '-'], undefined, JSON.stringify(body));
  }

  async delete(path: string, ms?: number): Promise<void> {
    await this.request(['delete', '--interactive=false', '--raw', this.url(path)], ms).catch(ignoreMissing);
  }

  /** Prints a line of JSON for the pod as it is, and one for each change. */
  watchPod(name: string): Session {
    return this.start(['get', '--raw', this.url(`pods?watch=1&fieldSelector=metadata.name%3D${name}`)]);
  }

  exec(pod: string, container: string, command: string[]): Session {
    const { namespace } = this.where;
    return this.start([
      'exec',
      '--stdin',
      `--namespace=${namespace}`,
      `--container=${container}`,
      pod,
      '--',
      ...command,
    ]);
  }

  private url(path: string): string {
    return path.startsWith('/') ? path : `/api/v1/namespaces/${this.where.namespace}/${path}`;
  }

  private start([verb = '', ...args]: string[]): Session {
    return start(this.env, [verb, `--context=${this.where.context}`, ...args], this.signal);
  }

  private async request<Answer>(args: string[], ms = bound('sandbox', this.env), input?: string): Promise<Answer> {
    return JSON.parse(await finish(this.start(args), this.where, ms, input)) as Answer;
  }
}

function ignoreMissing(error: unknown): undefined {
  if (error instanceof BulkheadError && error.code === NOT_FOUND) return undefined;
  throw error;
}

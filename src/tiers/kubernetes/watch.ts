import { createInterface } from 'node:readline';
import { settlesWithin } from '../../base/async';
import { bound, inSeconds } from '../../base/patience';
import type { LaunchRequest } from '../tier';
import { describe, obstacleOf, startFault, stillPending } from './faults';
import type { Cluster, Session } from './kubectl';
import { isRunning, type Pod, type Reasoned } from './objects';

/** How long a pod may stand still before its events are read. */
const QUIET_MS = 3000;
const WORTH_TELLING_MS = 10_000;

/** Follows a pod through its start. */
export class PodWatch {
  private readonly name: string;
  private pod?: Pod;
  private session?: Session;
  private changed = (): void => {};

  constructor(
    private readonly cluster: Cluster,
    private readonly created: Pod,
    private readonly request: Pick<LaunchRequest, 'progress' | 'signal' | 'env'>,
  ) {
    this.pod = created;
    this.name = created.metadata.name;
    this.follow();
  }

  async untilRunning(container: string): Promise<Pod> {
    const { where } = this.cluster;
    const { progress, signal, env } = this.request;
    const patience = bound('backendStep', env);
    const began = Date.now();
    let event: Reasoned | undefined;
    let told = '';
    for (;;) {
      signal.throwIfAborted();
      const fault = startFault(where, this.pod, event);
      if (fault) throw fault;
      if (this.pod && isRunning(this.pod, container)) return this.pod;
      const obstacle = obstacleOf(this.pod, event);
      if (Date.now() - began > patience) throw stillPending(where, this.name, inSeconds(patience), obstacle);
      if (await settlesWithin(new Promise<void>((resolve) => (this.changed = resolve)), QUIET_MS)) continue;
      if (obstacle && obstacle !== told && Date.now() - began > WORTH_TELLING_MS)
        progress(`Waiting for ${describe(where)}: ${(told = obstacle)}`);
      event = await this.lastEvent();
      if (!this.session) {
        this.pod = await this.cluster.get<Pod>(`pods/${this.name}`);
        this.follow();
      }
    }
  }

  close(): void {
    this.session?.process.kill('SIGKILL');
  }

  private follow(): void {
    this.session = this.cluster.watchPod(this.name);
    void this.session.ended.then(() => (this.session = undefined));
    createInterface({ input: this.session.process.stdout }).on('line', (line) => {
      const { type, object } = eventIn(line);
      if (object?.metadata?.uid !== this.created.metadata.uid) return;
      this.pod = type === 'DELETED' ? undefined : object;
      this.changed();
    });
  }

  private async lastEvent(): Promise<Reasoned | undefined> {
    const selector = encodeURIComponent(`involvedObject.uid=${this.created.metadata.uid}`);
    const events = await this.cluster
      .get<{ items: Array<Reasoned & { type: string }> }>(`events?fieldSelector=${selector}`)
      .catch(() => {});
    // The pod's own condition says when it cannot be placed, and stops saying so once it is.
    const last = events?.items.findLast(({ reason }) => reason !== 'FailedScheduling');
    return last?.type === 'Warning' || last?.reason === 'Pulling' ? last : undefined;
  }
}

/** A watch that is cut off may end in half a line. */
function eventIn(line: string): { type?: string; object?: Pod } {
  try {
    return JSON.parse(line) as { type?: string; object?: Pod };
  } catch {
    return {};
  }
}

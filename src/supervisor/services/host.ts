import type { Caller } from '../../control/api/core';
import type { Requester, Workspace } from '../../sandbox/part';
import type { Sandbox } from '../../sandbox/sandbox';

/** What a service may use. A service outlives sandboxes, and reaches the present one's part with `sandbox()?.part(…)`. */
export interface ServiceHost extends Workspace {
  /** From the beginning of its start until it has stopped. */
  sandbox(): Sandbox | undefined;
  ensureSandbox(requester: Requester): Promise<Sandbox>;
  /** Deletes the sandbox's copy and home on every tier that may have one, after stopping it. */
  eraseSandbox(caller: Caller): Promise<void>;
}

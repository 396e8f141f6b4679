import type { WorkspacePaths } from '../base/paths';
import type { GuestClient } from '../guest-link/client';
import type { NewEvent } from '../events/journal/event';
import type { Policy, TierName } from '../policy/types';
import type { CopyPlace, GuestFacts, Launched } from '../tiers/tier';
import type { Notices } from '../control/api';
import type { Caller } from '../control/api/core';

/** Whoever waits for a request to finish. */
export interface Requester {
  caller: Caller;
  /** Says something in Bulkhead's own words, on the requester's stderr. */
  tell(text: string): void;
  /** Reports long work. Each report replaces the last. */
  progress(text: string): void;
}

/** One `run`, or one line of an interactive shell. */
export interface Command extends Requester {
  id: string;
  /** The guest's name for the process tree. All lines of one shell share it. */
  execId: string;
  line: string;
  cwd: string;
  origin: string;
  startedAt: Date;
  /** At its end the guest said that it had no changed file and no finding, so it need not be asked. */
  settled?: boolean;
}

export interface Sandbox {
  tier: TierName;
  guest: GuestClient;
  launched: Launched;
  facts: GuestFacts;
  /** The sandbox's private home, which has the path of the user's own. */
  home: string;
}

/** What the supervisor offers to its parts. */
export interface Workspace {
  paths: WorkspacePaths;
  /** The policy in force. */
  policy(): Policy;
  /** Reads the policy's files again, as after a write to one, and waits until every part has the result. */
  reloadPolicy(): Promise<void>;
  sandbox(): Sandbox | undefined;
  ensureSandbox(requester: Requester): Promise<Sandbox>;
  /** Running commands are told `reason`. Never await this from one of a part's hooks. */
  stopSandbox(reason: string): Promise<void>;
  /** Deletes the sandbox's copy and home on every tier that may have one, after stopping it. */
  eraseSandbox(caller: Caller): Promise<void>;
  runningCommands(): Command[];
  /** The command behind a guest's `exec` id, even a finished one. With no id: the only one that is running. */
  commandFor(execId?: string): Command | undefined;
  record(event: NewEvent, command?: Command): void;
  broadcast<Type extends keyof Notices>(type: Type, data: Notices[Type]): void;
  /** Whether an editor is listening that can put a question to the user. */
  canAsk(): boolean;
  log(text: string): void;
}

export type Handlers<Api> = {
  [Name in keyof Api]: Api[Name] extends (params: infer Params) => infer Result
    ? (params: Params, requester: Requester) => Result | Promise<Result>
    : never;
};

/** One concern of the supervisor. A hook that throws fails the start or the command with that error. */
export interface Part<Api = unknown> {
  methods: Handlers<Api>;
  /** The tier has begun to launch. For slow work that `attach` will need, and that needs no guest. Must not throw. */
  prepare?(caller: Caller): void;
  /** The tier knows where the copy is, and now waits for its backend. Not every tier says so. Must not throw. */
  launching?(place: CopyPlace): void;
  /** No `attach` will follow. */
  launchFailed?(): void;
  /** The guest is up and confirmed, and no command has run. Parts attach side by side. */
  attach?(sandbox: Sandbox, requester: Requester): Promise<void>;
  /** The sandbox is ending. Its guest still answers only if `sandbox.guest.alive`. Also follows a failed attach. */
  detach?(sandbox: Sandbox): Promise<void>;
  /** `workspace.policy()` changed while the sandbox runs. */
  policyChanged?(): Promise<void>;
  /** Variables for a new process tree. Called after `beforeCommand`. */
  environment?(command: Command): Record<string, string>;
  /** Commands overlap, and so do these calls. They are on the path of every command: keep them quick. */
  beforeCommand?(command: Command): Promise<void>;
  /** The command is reported finished only after this. It is called even when the guest is gone. */
  afterCommand?(command: Command): Promise<void>;
  /** What this part does not cover right now, in plain words, for `status`. */
  notes?(): string[];
}

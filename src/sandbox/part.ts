import type { WorkspacePaths } from '../base/paths';
import type { Reader } from '../base/reader';
import type { GuestClient } from '../guest-link/client';
import type { NewEvent } from '../events/journal/event';
import type { Policy, TierName } from '../policy/types';
import type { CopyPlace, Folders, GuestFacts, Launched } from '../tiers/tier';
import type { Notices } from '../control/api';
import type { Caller } from '../control/api/core';
import type { Hint } from '../control/api/hints';
import type { Failure } from './hints/hint';
import type { Tail } from './hints/tail';

/** Whoever waits for a request to finish. */
export interface Requester {
  caller: Caller;
  /** Says something in Bulkhead's own words, on the requester's stderr. */
  tell(text: string): void;
  /** Reports long work. Each report replaces the last. */
  progress(text: string): void;
  /** Makes what this request does in several folders one entry of the history. */
  group?: string;
}

/** One `run`, or one line of an interactive shell. */
export interface Command extends Requester {
  id: string;
  /** The guest's name for the process tree. All lines of one shell share it. */
  execId: string;
  line: string;
  cwd: string;
  origin: string;
  reader?: Reader;
  startedAt: Date;
  /** At its end the guest said that it had no changed file and no finding, so it need not be asked. */
  settled?: boolean;
  /** It installed packages, and the user has not said whether those come back. */
  packagesDiffer?: boolean;
  /** The end of what it has printed so far. */
  output?: Tail;
  /** At its end: what the guest found new outside the project. */
  strays?: string[];
  /** At its end: which of the files that the guest was asked to watch were read. */
  read?: string[];
}

/** A guest that is up, and confirmed to run where it should. */
export interface StartedGuest {
  tier: TierName;
  guest: GuestClient;
  launched: Launched;
  facts: GuestFacts;
  /** The sandbox's private home, which has the path of the user's own. */
  home: string;
  folders?: Folders;
  /** In `direct` mode, the text that is mounted over each .env file, by its path in the project. */
  masked?: ReadonlyMap<string, string>;
}

/** What the supervisor offers. In a part's own, the policy and the commands are those of that part's sandbox. */
export interface Workspace {
  paths: WorkspacePaths;
  /** The policy to judge by. */
  policy(): Policy;
  /** Reads the policy's files again, as after a write to one, and waits until every part has the result. */
  reloadPolicy(): Promise<void>;
  /** Running commands are told `reason`. Never await this from one of a part's hooks. */
  stopSandbox(reason: string, fix?: string): Promise<void>;
  runningCommands(): Command[];
  /** The command behind a guest's `exec` id, even a finished one. With no id: the only one that is running. */
  commandFor(execId?: string): Command | undefined;
  record(event: NewEvent, command?: Command): void;
  broadcast<Type extends keyof Notices>(type: Type, data: Notices[Type]): void;
  /** Whether an editor is listening that can put a question to the user. */
  canAsk(): boolean;
  /** Whether one is open, counting all that the guest has seen until now. */
  hasSeriousAlert(): Promise<boolean>;
  log(text: string): void;
}

/**
 * One concern of one sandbox. It is made as the tier begins to launch and dropped at the sandbox's end, so it never
 * resets itself. What must last longer belongs to a service of the supervisor. A hook that throws fails the start or the
 * command with that error.
 */
export interface Part {
  /** The tier has begun to launch. For slow work that `attach` will need, and that needs no guest. Must not throw. */
  prepare?(): void;
  /** The tier knows where the copy is, and now waits for its backend. Not every tier says so. Must not throw. */
  launching?(place: CopyPlace): void;
  /** The guest is up and confirmed, and no command has run. Parts attach side by side. */
  attach?(started: StartedGuest, requester: Requester): Promise<void>;
  /** The sandbox is ending, even one that never came as far as `attach`. Its guest answers only if it is `alive`. */
  detach?(): Promise<void>;
  /**
   * `workspace.policy()` changed while the sandbox runs. Take rights away before the first `await`. Calls may overlap.
   * After a failure no command starts, and this is called again until it succeeds.
   */
  policyChanged?(): Promise<void>;
  /** Variables for a new process tree. Called after `beforeCommand`. */
  environment?(command: Command): Record<string, string>;
  /** Commands overlap, and so do these calls. They are on the path of every command: keep them quick. */
  beforeCommand?(command: Command): Promise<void>;
  /**
   * The command failed. Gives a hint only if the sandbox is the cause. Whoever ran it reads the hint, so that must not
   * depend on anything that the sandbox may not know. For a hint at another time, call `offer`.
   */
  explain?(failure: Failure, command: Command): Hint[] | Promise<Hint[]>;
  /** The command is reported finished only after this. It is called even when the guest is gone. */
  afterCommand?(command: Command): Promise<void>;
  /** What this part does not cover right now, in plain words, for `status`. */
  notes?(): string[];
}

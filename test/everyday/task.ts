export type Files = Record<string, string>;

/** A repository as its user has it on an ordinary morning. */
export interface Project {
  name: string;
  files?: Files;
  /** Downloads and installs. It runs once, with no sandbox, and its result is kept between runs. */
  prepare?: string;
  /** Runs in each copy, for what cannot be moved, such as a Python environment. */
  open?: string;
  /** A folder of the home that `prepare` fills with compiled code. Both sides start with it. */
  buildCache?: string;
}

export interface Step {
  /** An agent's line is the only kind that runs in the sandbox. A review happens only where there is one. */
  by: 'agent' | 'user' | 'review';
  line: string;
  /** The exit status that it has with no sandbox. */
  status: number;
}

/** The arguments of a `bulkhead` command, or an addition to the user's own policy. */
export type Answer = string | object;

/** In its files, lines and answers, `{port}` stands for a free port. */
export interface Task {
  name: string;
  project: Project;
  /** More files, by their paths from the project's top. */
  files?: Files;
  /** What the user has done before. Its output is not compared. */
  given?: string;
  /** The folder that the user has opened, if not the repository's top. */
  workspace?: string;
  steps: Step[];
  /** What the user would answer, in the order that it is needed. Each is given only if the task differs without it. */
  answers?: Answer[];
  /** It uses the mock sites, so it runs in a closed network. */
  sites?: boolean;
}

export const agent = (line: string, status = 0): Step => ({ by: 'agent', line, status });
export const user = (line: string, status = 0): Step => ({ by: 'user', line, status });
export const review: Step = { by: 'review', line: 'apply', status: 0 };

export const SYNC_PACKAGES: Answer = 'packages sync';

/** Leaves a server running, and returns when it answers on `{port}`. */
export const serve = (line: string): string =>
  `${line} >/dev/null 2>&1 &\n${until('curl -so /dev/null http://localhost:{port}/')}`;

/** Repeats a line until it succeeds, for up to a minute. */
export const until = (line: string): string =>
  `tries=0; until ${line}; do [ $((tries += 1)) -lt 300 ] || exit 1; sleep 0.2; done`;

// A Dockerfile is never built, since a build has an open network. Its steps become lines that run in the sandbox.
import { basename, posix } from 'node:path';
import { BulkheadError, errnoOf, messageOf } from '../../../base/errors';
import { printable, shellQuote } from '../../../base/text';
import { copyLine } from './copy';
import type { ProjectFiles } from './files';
import type { Machine } from './machine';
import { REASONS } from './reasons';
import { calls, onOneLine, printing, wordFor } from './shell';
import { listIn, readSteps, type Step } from './steps';
import { cannot, expand, wordsOf, type Lookup } from './words';

export interface Build {
  dockerfile: string;
  context: string;
  args: Map<string, string>;
  target?: string;
}

interface Stage {
  from: Step;
  base: string;
  name?: string;
  steps: Step[];
}

const NOT_NEEDED: Record<string, string> = {
  CMD: REASONS.ownCommands,
  ENTRYPOINT: REASONS.ownCommands,
  HEALTHCHECK: REASONS.ownCommands,
  VOLUME: REASONS.mounts,
  EXPOSE: 'It forwards nothing by itself. List the port under "ports.publish".',
};
const ONLY_DESCRIBES = ['LABEL', 'MAINTAINER', 'STOPSIGNAL', 'ONBUILD'];
/** The user has an account in the image already, often with the very id that such a step asks for. */
const TAKES_AN_ID = /\b(?:user(?:add|mod)(?=[^;&|]*\s(?:-u|--uid)\b)|group(?:add|mod)(?=[^;&|]*\s(?:-g|--gid)\b))/g;
const ROOT = /^(?:root|0)(?::|$)/;

/** What a build knows unasked. The sandbox may run on another machine, so the line itself finds out. */
const ARCHITECTURE = `"$(uname -m | sed 's/x86_64/amd64/;s/aarch64/arm64/')"`;
const AUTOMATIC = /^(?:TARGET|BUILD)(ARCH|OS|PLATFORM)$/;
const AUTOMATIC_VALUES: Record<string, string> = { ARCH: ARCHITECTURE, OS: 'linux', PLATFORM: `linux/${ARCHITECTURE}` };

export function importDockerfile(machine: Machine, files: ProjectFiles, build: Build): void {
  const { steps, escape } = readSteps(files.read(build.dockerfile));
  new Translation(machine, files, build, escape).translate(steps);
}

class Translation {
  private readonly globals = new Map<string, string>();
  private args = new Map<string, string>();
  private readonly automatic = new Set<string>();
  private readonly env = new Map<string, string>();
  /** Names of what was not copied. A step that uses one would fail, and stop every start. */
  private readonly missing: string[] = [];
  private folder?: string;
  /** A `WORKDIR` into which the project's files were copied. */
  private projectFolder?: string;
  private user = 'root';
  private shell?: string[];

  constructor(
    private readonly machine: Machine,
    private readonly files: ProjectFiles,
    private readonly build: Build,
    private readonly escape: string,
  ) {}

  translate(steps: Step[]): void {
    const stages = this.stagesOf(steps);
    const chain = this.chainOf(stages);
    for (const { from } of stages.filter((stage) => !chain.includes(stage))) {
      this.machine.draft.skip(this.nameOf(from), 'Only the stages that the last image starts from are read.');
    }
    for (const [index, { from, base, steps }] of chain.entries()) {
      if (index === 0) this.machine.useImage(this.nameOf(from), base);
      this.args = new Map();
      for (const step of steps) this.attempt(step, () => this.take(step));
    }
    for (const [name, value] of this.env) this.machine.set(`ENV ${name}`, name, value);
  }

  private stagesOf(steps: Step[]): Stage[] {
    const stages: Stage[] = [];
    const global: Lookup = (name) => this.globals.get(name) ?? '';
    for (const step of steps) {
      if (step.keyword === 'FROM') {
        const [base = '', , name] = wordsOf(step.text, this.escape);
        try {
          stages.push({ from: step, base: expand(base, global, this.escape), name: name?.toLowerCase(), steps: [] });
        } catch (error) {
          throw this.broken(step.line, messageOf(error));
        }
      } else if (stages.length > 0) stages.at(-1)?.steps.push(step);
      else if (step.keyword === 'ARG') this.attempt(step, () => this.declare(step, this.globals, global));
      else throw this.broken(step.line, 'This comes before any FROM.');
    }
    return stages;
  }

  private chainOf(stages: Stage[]): Stage[] {
    const { target } = this.build;
    const named = (name: string, before = stages.length): Stage | undefined =>
      stages.slice(0, before).find((stage) => stage.name === name.toLowerCase());
    const chain: Stage[] = [];
    for (let stage = target ? named(target) : stages.at(-1); stage; stage = named(stage.base, stages.indexOf(stage))) {
      chain.unshift(stage);
    }
    if (chain.length === 0) throw this.broken(1, target ? `No stage is named "${target}".` : 'There is no FROM.');
    return chain;
  }

  private take(step: Step): void {
    const { keyword } = step;
    if (keyword === 'ARG') this.declare(step, this.args, this.lookup);
    else if (keyword === 'ENV') this.define(step);
    else if (keyword === 'RUN') this.run(step);
    else if (keyword === 'COPY' || keyword === 'ADD') this.copy(step);
    else if (keyword === 'SHELL') this.shell = listIn(step);
    else if (keyword === 'WORKDIR') this.enter(this.expanded(step.text));
    else if (keyword === 'USER') {
      this.user = this.expanded(step.text);
      this.machine.standsForUser(this.user.replace(/:.*/, ''));
    } else if (!ONLY_DESCRIBES.includes(keyword)) throw cannot(NOT_NEEDED[keyword] ?? 'This is no instruction.');
  }

  private declare({ text }: Step, scope: Map<string, string>, lookup: Lookup): void {
    for (const word of wordsOf(text, this.escape)) {
      const [name = '', written] = word.split(/=(.*)/s);
      if (!/^[A-Za-z_]\w*$/.test(name)) throw cannot('A variable name is letters, digits and underscores.');
      const value =
        this.build.args.get(name) ??
        (written === undefined ? this.globals.get(name) : expand(written, lookup, this.escape));
      if (value !== undefined) scope.set(name, value);
      else if (AUTOMATIC.test(name)) this.automatic.add(name);
    }
  }

  private define({ text }: Step): void {
    const words = wordsOf(text, this.escape);
    const pairs = words[0]?.includes('=') ? words.map((word) => word.split(/=(.*)/s)) : [text.split(/\s+(.*)/s)];
    // All values of one instruction see the variables as they were before it.
    const values = pairs.map(([name = '', value = '']) => [this.expanded(name), this.expanded(value)] as const);
    for (const [name, value] of values) this.env.set(name, value);
  }

  private enter(folder: string): void {
    this.folder = /^[/$]/.test(folder) ? folder : posix.join(this.folder ?? '/', folder);
    this.machine.run('WORKDIR', 'setup', `mkdir -p ${wordFor(this.folder)}`);
  }

  private run(step: Step): void {
    if (step.flags.some((flag) => /^--(?:mount=(?!.*type=(?:cache|tmpfs))|security|device)/.test(flag))) {
      throw cannot('This step needs a mount or a privilege, and those are never taken.');
    }
    const list = listIn(step);
    let script = list ? list.map(shellQuote).join(' ') : scriptOf(step);
    const lacking = this.missing.find((name) => mentions(`${script} ${this.folder ?? ''}`, name));
    if (lacking) throw cannot(`It seems to need ${lacking}, which is not copied. It may fit "system.onCreate".`);
    // The image's other accounts have homes that commands never see, so their steps run as the user.
    const asRoot = ROOT.test(this.user) || calls(script, 'sudo');
    if (!ROOT.test(this.user)) script = script.replace(/(?<=^|[\s;&|(])sudo\s+(?:-[EH]+\s+)?(?!-)/g, 'env ');
    script = script.replace(TAKES_AN_ID, '$& -o');
    if (!asRoot) script = this.machine.inOwnHome(script, '${HOME}');
    if (this.shell && !list) script = [...this.shell, script].map(shellQuote).join(' ');
    // The user's lines have the image's variables already, from `env.set`.
    const variables = [...new Map([...this.args, ...this.env])].filter(
      ([name]) => /^[A-Za-z_]\w*$/.test(name) && (asRoot || !this.env.has(name)),
    );
    const exported = [
      ...variables.map(([name, value]) => `${name}=${wordFor(value)}`),
      ...[...this.automatic].map((name) => `${name}=${AUTOMATIC_VALUES[name.replace(AUTOMATIC, '$1')]}`),
    ];
    const line = [
      ...(exported.length > 0 ? [`export ${exported.join(' ')}`] : []),
      // Lines start in the project, which a build's steps do not touch.
      ...(asRoot ? [this.folder ? `cd ${wordFor(this.folder)} || exit` : 'cd /'] : []),
      ...(asRoot || (this.folder && this.folder === this.projectFolder) ? [] : ['cd']),
      onOneLine(script),
    ];
    this.machine.run(this.nameOf(step), asRoot ? 'setup' : 'onCreate', line.join('; '));
  }

  private copy(step: Step): void {
    const paths = (listIn(step) ?? wordsOf(step.text, this.escape)).map((path) => this.expanded(path));
    const written = paths.pop() ?? '';
    const relative = posix.join(this.folder ?? '/', written, /(?:^|\/)\.$/.test(written) ? '/' : '');
    const destination = /^[/$]/.test(written) ? written : relative;
    const flag = (name: string): string | undefined =>
      step.flags.find((each) => each.startsWith(`--${name}=`))?.slice(name.length + 3);
    try {
      if (flag('from')) throw cannot('Files cannot be taken from another image or stage.');
      if (step.body !== undefined || paths.some((path) => /^\w+(?::\/\/|@)/.test(path))) {
        throw cannot("Only the project's own files are copied.");
      }
      const line = copyLine(this.files, this.build.context, { sources: paths, destination, mode: flag('chmod') });
      if (this.folder && `${destination}/`.startsWith(`${this.folder}/`)) this.projectFolder = this.folder;
      if (line) this.machine.run(this.nameOf(step), 'setup', line);
    } catch (error) {
      const names = paths.map((path) => basename(path)).filter((name) => /^[\w.-]*\w$/.test(name));
      const isCommon = /^\/(?:tmp|opt|etc|bin|usr(?:\/local)?(?:\/bin)?)?\/?$/.test(destination);
      this.missing.push(...names, ...(isCommon ? [] : [destination.replace(/\/$/, '')]));
      throw error;
    }
  }

  private readonly lookup: Lookup = (name) => this.env.get(name) ?? this.args.get(name);

  private expanded(word: string): string {
    return expand(word, this.lookup, this.escape);
  }

  private attempt(step: Step, take: () => void): void {
    try {
      take();
    } catch (error) {
      if (!(error instanceof BulkheadError) && !errnoOf(error)) throw error;
      this.machine.draft.skip(this.nameOf(step), messageOf(error));
    }
  }

  private nameOf({ line, keyword }: Step): string {
    return `${basename(this.build.dockerfile)}:${line} ${/^[A-Z]+$/.test(keyword) ? keyword : ''}`.trim();
  }

  private broken(line: number, cause: string): BulkheadError {
    const message = printable(`${this.build.dockerfile}:${line}: ${cause}`, 500);
    return new BulkheadError(message, 'Correct it and import again.', 'bad-policy');
  }
}

function mentions(script: string, name: string): boolean {
  return script
    .split(/[\s;&|()<>'"=]+/)
    .some((word) => (name.startsWith('/') ? `${word}/`.startsWith(`${name}/`) : word.split('/').includes(name)));
}

/** A here-document that stands alone is the script itself, in the language of its first line. */
function scriptOf({ text, body }: Step): string {
  if (body === undefined) return text;
  if (!/^<<-?\s*\S+$/.test(text)) return `${text}\n${body}`;
  const script = body.replace(/\n?[^\n]*$/, '\n').replace(/^\t+/gm, (tabs) => (text.startsWith('<<-') ? '' : tabs));
  if (!script.startsWith('#!')) return script;
  return `script=$(mktemp) && ${printing(script)} > "$script" && chmod +x "$script" && "$script" && rm "$script"`;
}

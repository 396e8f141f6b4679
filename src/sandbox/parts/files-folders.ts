import { relative, resolve } from 'node:path';
import { allToEnd } from '../../base/async';
import { isWithin } from '../../base/paths';
import { recordProject } from '../../base/project-record';
import { printable, shellQuote } from '../../base/text';
import { gatedPaths, nameFrom } from '../../files/folders/gated';
import type { DotenvFiles } from '../../network/secrets/dotenv';
import { wordFolders } from '../../policy/openings';
import type { Policy } from '../../policy/types';
import type { Command, Part, Requester, StartedGuest, Workspace } from '../part';
import type { FilesPart } from './files';

/** A gate names paths from its own folder, so its words get that folder's name in front. */
export function within<Who extends Requester>(name: string, who: Who): Who {
  return { ...who, tell: (text: string) => who.tell(inFolder(name, text)) };
}

function inFolder(name: string, text: string): string {
  // A command is run from the project, where a file of the same name may be.
  const commands = text.replace(
    /`bulkhead (apply|allow --show) /g,
    (start) => start + printable(shellQuote(`${name}/`)),
  );
  return `In ${printable(name, 200)}: ${commands}`;
}

/** The workspace, for the gate of another folder. */
export function folderView<Whole extends Workspace>(whole: Whole, root: string, rules: () => Policy['files']): Whole {
  const name = nameFrom(whole.paths, root);
  const view: Partial<Workspace> = {
    paths: gatedPaths(whole.paths, root),
    policy: () => ({ ...whole.policy(), files: { ...rules(), packages: whole.policy().files.packages } }),
    runningCommands: () => whole.runningCommands().map((command) => within(name, command)),
    record({ reason, path, paths, ...event }, command) {
      const moved = { path: path && `${name}/${path}`, paths: paths?.map((each) => `${name}/${each}`) };
      whole.record({ ...event, ...moved, reason: inFolder(name, reason) }, command);
    },
    // The editor would run that install in the project.
    broadcast: (type, data) => void (type === 'ownInstallOffer' || whole.broadcast(type, data)),
  };
  return { ...whole, ...view };
}

/** The gates of the folders in `files.write`. Each is the project's own gate, with another root. */
export class FoldersPart implements Part {
  readonly gates = new Map<string, FilesPart>();
  private missing: string[] = [];

  constructor(
    private readonly workspace: Workspace,
    private readonly createGate: (view: Workspace) => FilesPart,
  ) {}

  async attach(started: StartedGuest, requester: Requester): Promise<void> {
    const { gated = [], missing = [] } = started.folders ?? {};
    this.missing = missing.map((path) => `${printable(path, 200)} is in \`files.write\`, and does not exist.`);
    this.missing.forEach(requester.tell);
    await allToEnd(
      gated.map(async ({ root, rules, localCopy }) => {
        const view = folderView(this.workspace, root, () => rules);
        recordProject(view.paths);
        const gate = this.createGate(view);
        this.gates.set(root, gate);
        const launched = { ...started.launched, localCopy: started.launched.localCopy && localCopy };
        await gate.attach({ ...started, launched }, within(this.nameOf(root), requester));
      }),
    );
  }

  detach(): Promise<void> {
    return this.each((gate) => gate.detach());
  }

  beforeCommand(command: Command): Promise<void> {
    return this.each((gate, name) => gate.beforeCommand(within(name, command)));
  }

  afterCommand(command: Command): Promise<void> {
    return this.each(async (gate, name) => {
      const own = within(name, command);
      await gate.afterCommand(own);
      command.packagesDiffer ||= own.packagesDiffer;
    });
  }

  /** Gives the folders that changed, by their paths from the project. */
  async bringPackagesBack(requester: Requester): Promise<string[]> {
    const changed: string[] = [];
    for (const [root, { flow }] of this.gates) {
      const folders = (await flow?.bringPackagesBack(within(this.nameOf(root), requester))) ?? [];
      changed.push(...folders.map((folder) => relative(this.workspace.paths.root, resolve(root, folder))));
    }
    return changed;
  }

  notes(): string[] {
    return [
      ...wordFolders('write', [...this.gates.keys()]),
      ...[...this.gates].flatMap(([root, gate]) => gate.notes().map((note) => inFolder(this.nameOf(root), note))),
      ...this.missing,
    ];
  }

  /** The project's .env files together with these folders', each by its path from the project. */
  dotenvWith(project: DotenvFiles): DotenvFiles {
    const { root: own } = this.workspace.paths;
    return {
      keys: () => [
        ...project.keys(),
        ...[...this.gates].flatMap(([root, { dotenv }]) =>
          dotenv.keys().map((key) => ({ ...key, file: relative(own, resolve(root, key.file)) })),
        ),
      ],
      read: (file, name) => {
        const path = resolve(own, file);
        const [root, gate] = [...this.gates].find(([root]) => isWithin(root, path)) ?? [];
        return root && gate ? gate.dotenv.read(relative(root, path), name) : project.read(file, name);
      },
    };
  }

  private each(step: (gate: FilesPart, name: string) => Promise<void>): Promise<void> {
    return allToEnd([...this.gates].map(([root, gate]) => step(gate, this.nameOf(root))));
  }

  private nameOf(root: string): string {
    return nameFrom(this.workspace.paths, root);
  }
}

import { posix, resolve } from 'node:path';
import { BulkheadError } from '../../../base/errors';
import { PROJECT_FOLDER, sandboxVariable } from '../../references';
import type { PolicyDocument } from '../../schema';
import { isTable, itemsOf, tableOf, textOf, type Table } from '../../text/loose-data';
import type { Draft, Place } from '../draft';
import { importCompose } from './compose';
import { importDockerfile } from './dockerfile';
import { ProjectFiles } from './files';
import { Machine } from './machine';
import { REASONS } from './reasons';
import { onOneLine, wordFor } from './shell';

/** In the order in which they run. */
const CREATE_COMMANDS = ['onCreateCommand', 'updateContentCommand', 'postCreateCommand'];
const TAKEN = [
  ...['image', 'build', 'dockerFile', 'context', 'dockerComposeFile', 'service'],
  ...['containerEnv', 'remoteEnv', 'forwardPorts', 'appPort', 'features', 'secrets', ...CREATE_COMMANDS],
];
/** These ask for nothing. */
const PASSED_OVER = ['name', '$schema', 'workspaceFolder'];

const because = (reason: string, ...keys: string[]): [string, string][] => keys.map((key) => [key, reason]);
const FEATURE = 'Features are not installed. Add what you need under "system.setup".';
const LEFT_OUT = Object.fromEntries([
  ...because('It would run on your computer, and nothing of a dev container does.', 'initializeCommand'),
  ...because('Only its create commands are taken. Run this one yourself.', 'postStartCommand', 'postAttachCommand'),
  ...because(REASONS.mounts, 'mounts', 'workspaceMount'),
  ...because(REASONS.privileges, 'privileged', 'capAdd', 'securityOpt', 'runArgs'),
  ...because(REASONS.user, 'remoteUser', 'containerUser', 'updateRemoteUserUID'),
  ...because(REASONS.editor, 'customizations', 'extensions', 'settings', 'portsAttributes', 'otherPortsAttributes'),
  ...because('The first command waits for all the create commands.', 'waitFor'),
  ...because(FEATURE, 'overrideFeatureInstallOrder'),
]);

export function isDevContainer(settings: Table, file: string): boolean {
  const { image, build, dockerFile, dockerComposeFile } = settings;
  const namesImage = [image, tableOf(build).dockerfile, dockerFile, itemsOf(dockerComposeFile)[0]].some(textOf);
  return namesImage || /(?:^|\/)\.?devcontainer\.json$/.test(file);
}

export function importDevContainer(draft: Draft, settings: Table, file: string, place: Place): PolicyDocument {
  return new DevContainer(draft, settings, new ProjectFiles(file, place)).translate();
}

class DevContainer {
  private readonly machine: Machine;
  /** Where the dev container has the project, and the folder of it in which its commands start. */
  private readonly mountedAt: string;
  private readonly startsIn: string;

  constructor(
    private readonly draft: Draft,
    private readonly settings: Table,
    private readonly files: ProjectFiles,
  ) {
    const named = (value: unknown): string | undefined =>
      textOf(value)?.replaceAll('${localWorkspaceFolderBasename}', () => files.name);
    const target = /\b(?:target|dst|destination)=([^,]+)/.exec(named(settings.workspaceMount) ?? '')?.[1];
    const usual = target ?? `/workspaces/${files.name}`;
    const folder = posix.resolve('/', named(settings.workspaceFolder) ?? usual);
    const below = posix.relative(usual, folder);
    const isBelow = !below.startsWith('..') && files.hasFolder(below);
    [this.mountedAt, this.startsIn] = isBelow ? [posix.resolve(usual), below] : [folder, ''];
    this.machine = new Machine(draft, this.mountedAt);
  }

  translate(): PolicyDocument {
    const { draft, settings, machine } = this;
    machine.standsForUser(textOf(settings.remoteUser ?? settings.containerUser) ?? 'vscode');
    this.takeImage();
    for (const key of ['containerEnv', 'remoteEnv']) this.takeVariables(key);
    for (const key of ['forwardPorts', 'appPort']) for (const port of itemsOf(settings[key])) this.takePort(key, port);
    for (const key of CREATE_COMMANDS) {
      const value = settings[key];
      if (!isTable(value)) this.takeCommand(key, value);
      else for (const [name, command] of Object.entries(value)) this.takeCommand(`${key}.${name}`, command);
    }
    for (const feature of Object.keys(this.table('features'))) {
      const isDocker = /docker-(?:in|outside-of|from)-docker/.test(feature);
      const docker = 'For an engine of the sandbox\'s own, set "system.docker". Yours is never shared.';
      draft.skip(`features: ${feature}`, isDocker ? docker : FEATURE);
    }
    for (const name of Object.keys(this.table('secrets'))) machine.leaveSecret(`secrets.${name}`);
    const rest = Object.entries(settings).filter(([key]) => !TAKEN.includes(key) && !PASSED_OVER.includes(key));
    draft.skipRest('', Object.fromEntries(rest), LEFT_OUT);
    return machine.finish();
  }

  private table(key: string, value = this.settings[key]): Table {
    if (value !== undefined && value !== null && !isTable(value)) this.draft.skip(key, 'It is not an object.');
    return tableOf(value);
  }

  private takeImage(): void {
    const { draft, settings, machine, files } = this;
    const { dockerfile = settings.dockerFile, context = settings.context, args, target, ...rest } = this.table('build');
    const composeFiles = itemsOf(settings.dockerComposeFile).map((name) => this.path('dockerComposeFile', name));
    if (composeFiles.length > 0) importCompose(machine, files, composeFiles, textOf(settings.service) ?? '');
    else if (dockerfile !== undefined) {
      const given = Object.entries(this.table('build.args', args ?? {})).flatMap(
        ([name, value]): [string, string][] => {
          const filled = this.filledIn(`build.args.${name}`, value);
          return filled === undefined ? [] : [[name, filled]];
        },
      );
      importDockerfile(machine, files, {
        dockerfile: this.path('build.dockerfile', dockerfile),
        context: this.path('build.context', context ?? '.'),
        args: new Map(given),
        target: target === undefined ? undefined : this.filledIn('build.target', target),
      });
    } else if (settings.image === undefined) draft.skip('image', REASONS.noImage);
    else {
      const image = this.filledIn('image', settings.image);
      if (image !== undefined) machine.useImage('image', image);
    }
    draft.skipRest('build.', rest, { options: REASONS.privileges });
  }

  private path(setting: string, value: unknown): string {
    if (typeof value !== 'string') {
      throw new BulkheadError(`"${setting}" is not a path.`, 'Correct the file and import it again.', 'bad-policy');
    }
    return resolve(
      this.files.folder,
      value.replaceAll('${localWorkspaceFolder}', () => this.files.root),
    );
  }

  private takeVariables(key: string): void {
    for (const [name, value] of Object.entries(this.table(key))) {
      const setting = `${key}.${name}`;
      if (value === null) this.machine.unset(name);
      else if (value === `\${localEnv:${name}}` || value === `\${env:${name}}`) this.machine.pass(setting, name);
      else {
        const filled = this.filledIn(setting, value);
        if (filled !== undefined) this.machine.set(setting, name, filled);
      }
    }
  }

  private takePort(key: string, port: unknown): void {
    const written = typeof port === 'object' ? '' : `${port as string}`.trim();
    const setting = `${key}: ${written}`;
    const [, before, inside] = /^(?:(?:[\d.]+:)?([\w.-]+):)?(\d+)(?:\/tcp)?$/.exec(written) ?? [];
    if (inside === undefined) return this.draft.skip(setting, 'It is not one TCP port.');
    if (before !== undefined && ![inside, 'localhost', '127.0.0.1', this.settings.service].includes(before)) {
      if (!/^\d+$/.test(before)) return this.draft.skip(setting, 'It is the port of another service.');
      this.draft.skip(setting, 'A published port has the number that it has inside.');
    }
    this.machine.publish(setting, Number(inside));
  }

  private takeCommand(setting: string, command: unknown): void {
    const words = itemsOf(command).map((word) => this.filledIn(setting, word));
    if (!words.every((word) => word !== undefined) || words.join('').trim() === '') return;
    const script = Array.isArray(command)
      ? words.map((word) => wordFor(this.machine.inProject(word))).join(' ')
      : onOneLine(this.machine.inProject(words.join('').trim())).replace(
          /\$\{sandboxEnv:(\w+)(:?)/g,
          (_, name: string, colon: string) => (colon ? `\${${name}:-` : `\${${name}`),
        );
    this.machine.run(setting, 'onCreate', this.startsIn ? `cd ${wordFor(this.startsIn)} || exit; ${script}` : script);
  }

  /** The text with the dev container's variables as a policy writes them. No variable of the user's is ever read. */
  private filledIn(setting: string, value: unknown): string | undefined {
    if (typeof value === 'object') return void this.draft.skip(setting, 'It is not text.');
    const { files, startsIn, mountedAt } = this;
    const known: Table = {
      localWorkspaceFolder: PROJECT_FOLDER,
      containerWorkspaceFolder: posix.join(PROJECT_FOLDER, startsIn),
      localWorkspaceFolderBasename: files.name,
      containerWorkspaceFolderBasename: posix.basename(posix.join(mountedAt, startsIn)),
      devcontainerId: 'bulkhead',
    };
    let isKnown = true;
    const filled = `${value as string}`.replace(/\$\{(.*?)\}/g, (whole, inside: string) => {
      const [kind = '', name = '', fallback] = inside.split(':');
      if (kind === 'containerEnv') return sandboxVariable(name, fallback);
      if (kind !== 'localEnv' && kind !== 'env') return textOf(known[kind]) ?? whole;
      isKnown &&= fallback !== undefined;
      if (isKnown) this.draft.skip(`${setting}: your ${name}`, 'Its default is taken, and not your own value.');
      return fallback ?? '';
    });
    if (!isKnown) this.draft.skip(setting, REASONS.localValue);
    return isKnown ? filled : undefined;
  }
}

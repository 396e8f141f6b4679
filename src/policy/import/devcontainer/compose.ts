import { dirname, resolve } from 'node:path';
import { load } from 'js-yaml';
import { BulkheadError, messageOf } from '../../../base/errors';
import { printable } from '../../../base/text';
import { isTable, itemsOf, tableOf, textOf, type Table } from '../../text/loose-data';
import { importDockerfile } from './dockerfile';
import type { ProjectFiles } from './files';
import type { Machine } from './machine';
import { REASONS } from './reasons';

const INTERPOLATION = /\$(?:\$|(\w+)|\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\})/g;
const OTHER_SERVICE = 'Other services are not started. Run them inside with "system.docker", or see "ports.host".';

/** Compose writes these as a table, or as a list of NAME=VALUE. A name alone takes the user's value. */
function entriesOf(value: unknown): [string, string | undefined][] {
  const scalar = (each: unknown): string | undefined => (typeof each === 'object' ? undefined : `${each as string}`);
  if (isTable(value)) return Object.entries(value).map(([name, each]) => [name, scalar(each)]);
  return itemsOf(value).map((item) => (textOf(item) ?? '').split(/=(.*)/s, 2) as [string, string | undefined]);
}

/** With the defaults that the file gives. Undefined when it needs a variable of the user's. */
function interpolated(text: string | undefined): string | undefined {
  let isKnown = true;
  const result = text?.replace(INTERPOLATION, (whole, _bare, _name, fallback?: string) => {
    isKnown &&= whole === '$$' || fallback !== undefined;
    return fallback ?? '$';
  });
  return isKnown ? result : undefined;
}

function servicesIn(files: ProjectFiles, file: string): Table {
  const text = files.read(file);
  try {
    // Compose's own tags only say how files are merged.
    return tableOf(tableOf(load(text.replace(/(?<=:\s+)!(?:reset|override)\b/g, ''))).services);
  } catch (error) {
    const cause = printable(`${file} is not YAML: ${messageOf(error).split('\n', 1).join()}`, 500);
    throw new BulkheadError(cause, 'Correct it and import again.', 'bad-policy');
  }
}

/** Takes the one service in which the dev container's commands run. */
export function importCompose(machine: Machine, files: ProjectFiles, names: string[], service: string): void {
  const { draft } = machine;
  const paths = names.map((name) => resolve(files.folder, name));
  const all = paths.map((path) => servicesIn(files, path));
  const versions = all.map((services) => services[service]).filter(isTable);
  if (versions.length === 0) {
    const cause = `The dev container's compose files have no service "${printable(service, 80)}".`;
    throw new BulkheadError(cause, 'Correct "service" and import again.', 'bad-policy');
  }
  for (const other of new Set(all.flatMap((services) => Object.keys(services)))) {
    if (other !== service) draft.skip(`service ${other}`, OTHER_SERVICE);
  }
  const { image, build: _, environment: __, ...rest } = Object.assign({}, ...versions) as Table;
  const builds = versions.flatMap(({ build }) => (typeof build === 'string' ? { context: build } : itemsOf(build)));
  if (builds.length > 0) {
    const { context, dockerfile, target } = Object.assign({}, ...builds) as Table;
    const folder = resolve(dirname(paths[0] ?? ''), interpolated(textOf(context)) ?? '.');
    const args = new Map<string, string>();
    for (const [name, written] of builds.flatMap((build) => entriesOf(tableOf(build).args))) {
      const value = interpolated(written);
      if (value === undefined) draft.skip(`${service}.build.args.${name}`, REASONS.localValue);
      else args.set(name, value);
    }
    importDockerfile(machine, files, {
      context: folder,
      dockerfile: resolve(folder, interpolated(textOf(dockerfile)) ?? 'Dockerfile'),
      target: interpolated(textOf(target)),
      args,
    });
  } else {
    const name = interpolated(textOf(image));
    if (name === undefined) draft.skip(`${service}.image`, image ? REASONS.localValue : REASONS.noImage);
    else machine.useImage(`${service}.image`, name);
  }
  for (const [name, written] of versions.flatMap(({ environment }) => entriesOf(environment))) {
    const [setting, value] = [`${service}.environment.${name}`, interpolated(written)];
    if (value !== undefined) machine.set(setting, name, value);
    else if ([undefined, `$${name}`, `\${${name}}`].includes(written)) machine.pass(setting, name);
    else draft.skip(setting, REASONS.localValue);
  }
  const { mounts, privileges } = REASONS;
  draft.skipRest(`${service}.`, rest, {
    ...{ volumes: mounts, devices: mounts, privileged: privileges, cap_add: privileges, security_opt: privileges },
    ...{ depends_on: OTHER_SERVICE, network_mode: privileges, user: REASONS.user },
    ports: 'List those that you need under "ports.publish".',
    env_file: "The project's .env files reach the sandbox as files, with their secrets masked.",
    command: REASONS.ownCommands,
  });
}

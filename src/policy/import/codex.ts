import { BulkheadError } from '../../base/errors';
import { printable } from '../../base/text';
import { isTable, tableOf, textOf, type Table } from '../text/loose-data';
import type { Draft } from './draft';

const MODES = ['read-only', 'workspace-write', 'danger-full-access'];
const PROJECT_ROOTS = [':workspace_roots', ':project_roots'];

function importMode(draft: Draft, config: Table): void {
  const { sandbox_mode: mode = 'workspace-write', sandbox_workspace_write: options, permissions } = config;
  const { network_access: open, writable_roots: roots, ...rest } = tableOf(options);
  if (mode === 'danger-full-access') draft.skip('sandbox_mode', 'A policy cannot turn the sandbox off.');
  else if (mode !== 'workspace-write') draft.hold('sandbox_mode', '.');
  if (!MODES.includes(textOf(mode) ?? ''))
    draft.skip('sandbox_mode', 'This mode is unknown, and was read as read-only.');
  if (mode === 'danger-full-access') draft.open('sandbox_mode');
  else if (open === true && mode === 'workspace-write') draft.open('sandbox_workspace_write.network_access');
  draft.each('sandbox_workspace_write.writable_roots', roots, (setting, path) => draft.write(setting, path));
  draft.skipRest('sandbox_workspace_write.', rest);
  if (permissions) draft.skip('permissions', 'Codex ignores its profiles when sandbox_mode is set.');
}

/** A profile laid over those that it extends, and the built-in one at the bottom. */
function flatten(profiles: Table, name: string, seen: string[] = []): { profile: Table; builtIn?: string } {
  if (!name.startsWith(':') && !isTable(profiles[name])) {
    throw new BulkheadError(
      `The file names a profile "${printable(name, 80)}" that it does not have.`,
      'Correct the name.',
    );
  }
  if (name.startsWith(':') || seen.includes(name)) return { profile: {}, builtIn: name };
  const { extends: parent, ...own } = tableOf(profiles[name]);
  const below = typeof parent === 'string' ? flatten(profiles, parent, [...seen, name]) : { profile: {} };
  return { ...below, profile: overlay(below.profile, own) };
}

function overlay(below: Table, above: Table): Table {
  const merged = Object.entries(above).map(([key, value]) => [
    key,
    isTable(value) ? overlay(tableOf(below[key]), value) : value,
  ]);
  return { ...below, ...Object.fromEntries(merged) };
}

function importNetwork(draft: Draft, prefix: string, { enabled, mode = 'full', domains, ...rest }: Table): void {
  const narrowing = mode === 'full' ? {} : { methods: ['GET', 'HEAD', 'OPTIONS'] };
  const entries = Object.entries(tableOf(domains));
  for (const [pattern, verdict] of entries) {
    const setting = `${prefix}domains: ${pattern}`;
    // `**.x` is `x` and everything below it.
    for (const host of pattern.startsWith('**.') ? [pattern.slice(3), pattern.slice(1)] : [pattern]) {
      if (verdict === 'deny') draft.deny(setting, host);
      else if (verdict !== 'allow') draft.skip(setting, 'It neither allows nor denies.');
      else if (enabled === false) draft.skip(setting, "The profile's network is turned off.");
      else draft.allow(setting, host, narrowing);
    }
  }
  if (enabled === true && entries.length === 0) draft.open(`${prefix}enabled`, mode === 'full' ? 'allow' : 'read');
  if (enabled === undefined && entries.some(([, verdict]) => verdict === 'allow')) {
    draft.widen(`${prefix}enabled`, 'The profile lists sites without turning its network on. They are allowed now.');
  }
  draft.skipRest(prefix, rest);
}

function importFiles(draft: Draft, key: string, filesystem: Table, builtIn: string | undefined): void {
  const writable = builtIn === ':workspace' || builtIn === ':danger-full-access' ? ['.'] : [];
  for (const [base, value] of Object.entries(filesystem)) {
    const folder = PROJECT_ROOTS.includes(base) ? '.' : base;
    for (const [below, access] of Object.entries(isTable(value) ? value : { '.': value })) {
      const path = below === '.' ? folder : `${folder}/${below}`;
      const setting = `${key}: ${path}`;
      if (folder.startsWith(':') || typeof access !== 'string') draft.skip(setting, 'Bulkhead has no such setting.');
      else if (access === 'write') writable.push(path);
      else if (access !== 'read') draft.hide(setting, path);
      else if (path !== '.' || writable.includes('.')) draft.readOnly(setting, path);
    }
  }
  draft.writeOnly(key, writable);
}

export function importCodex(draft: Draft, file: Table): void {
  const config = overlay(file, tableOf(tableOf(file.profiles)[textOf(file.profile) ?? '']));
  draft.unlisted = 'block';
  if (config.shell_environment_policy) draft.skip('shell_environment_policy', 'List variables under "env".');
  const profiles = tableOf(config.permissions);
  const names = Object.keys(profiles);
  const name = textOf(config.default_permissions) ?? (names.length === 1 ? names[0] : undefined);
  if (config.sandbox_mode !== undefined || (name === undefined && names.length === 0)) return importMode(draft, config);

  for (const other of names.filter((each) => each !== name)) {
    draft.skip(
      `permissions.${other}`,
      'Only the profile that default_permissions names is read, with those it extends.',
    );
  }
  const { profile, builtIn } = flatten(profiles, name ?? ':read-only');
  const { network, filesystem, ...rest } = profile;
  if (builtIn === ':danger-full-access') draft.skip('default_permissions', 'A policy cannot turn the sandbox off.');
  if (builtIn === ':danger-full-access' && network === undefined) draft.open('default_permissions');
  importNetwork(draft, `permissions.${name}.network.`, tableOf(network));
  importFiles(draft, `permissions.${name}.filesystem`, tableOf(filesystem), builtIn);
  draft.skipRest(`permissions.${name}.`, rest);
}

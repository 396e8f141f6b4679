import { isTable, type Table } from '../text/loose-data';
import type { Draft } from './draft';

const SANDBOX = 'chat.agent.sandbox.';
const OUR_KEY = /^chat\.agent\.(?:sandbox\.|(?:allowed|denied)NetworkDomains$)/;

/** Settings may be written with dots, nested, or both. A workspace file keeps them under `settings`. */
export function sandboxSettingsOf(table: Table, prefix = ''): [string, unknown][] {
  return Object.entries(table).flatMap(([name, value]): [string, unknown][] => {
    if (isTable(value)) return sandboxSettingsOf(value, prefix + name === 'settings' ? '' : `${prefix}${name}.`);
    return OUR_KEY.test(prefix + name) ? [[prefix + name, value]] : [];
  });
}

export function importVscode(draft: Draft, table: Table): void {
  const settings = sandboxSettingsOf(table);
  const system = process.platform === 'darwin' ? 'mac' : 'linux';
  const otherSystem = new RegExp(`\\.fileSystem\\.(?!${system}|userConfiguredPaths)`);
  const actions: [RegExp, (setting: string, item: string) => void][] = [
    [/\.allowed(?:Network)?Domains$/, (setting, host) => draft.allow(setting, host)],
    [/\.denied(?:Network)?Domains$/, (setting, host) => draft.deny(setting, host)],
    [/\.(?:deniedPaths|denyRead)$/, (setting, path) => draft.hide(setting, path)],
    [/\.denyWrite$/, (setting, path) => draft.hold(setting, path)],
    [/\.(?:readwritePaths|allowWrite)$/, (setting, path) => draft.write(setting, path)],
    [/\.allowRead$/, (setting, path) => draft.read(setting, path)],
    [/\.readonlyPaths$/, (setting, path) => draft.readOnly(setting, path)],
  ];
  const allowNetwork = settings.find(([key]) => key.endsWith('.allowNetwork'))?.[1];
  for (const [key, value] of settings) {
    const action = actions.find(([pattern]) => pattern.test(key))?.[1];
    if (otherSystem.test(key)) draft.skip(key, 'It is for another operating system.');
    else if (action) draft.each(key, value, action);
    else if (!/\.(?:enabled|allowNetwork)$/.test(key)) draft.skipRest('', { [key]: value });
  }
  // Some releases say it as a value of `enabled`.
  const opening = settings.find(([key, value]) =>
    key.endsWith('.allowNetwork') ? value === true : value === 'allowNetwork',
  );
  if (allowNetwork === false) draft.unlisted = 'block';
  else if (opening) draft.open(opening[0]);
  else
    draft.skip(
      `${SANDBOX}network.allowNetwork`,
      'The file does not set it, so you are asked about sites that no rule names. For an open network, set "network.unlisted".',
    );
}

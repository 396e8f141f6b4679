import { itemsOf, tableOf, textOf, type Table } from '../text/loose-data';
import type { Draft } from './draft';

const NO_SOCKETS = "A sandbox never reaches your computer's sockets. Sockets that it makes itself need no setting.";
const REASONS = {
  allowUnixSockets: NO_SOCKETS,
  allowAllUnixSockets: NO_SOCKETS,
  allowLocalBinding: 'Not needed: servers inside always work. "ports.publish" shows one to your computer.',
  excludedCommands: 'No command is exempt from the sandbox.',
  allowUnsandboxedCommands: 'No command is exempt from the sandbox.',
};

const textsOf = (list: unknown): string[] => itemsOf(list).flatMap((item) => textOf(item) ?? []);

function importCredentials(draft: Draft, prefix: string, { envVars, files, ...rest }: Table): void {
  for (const { name, mode, injectHosts, ...more } of itemsOf(envVars).map(tableOf)) {
    const setting = `${prefix}envVars: ${String(textOf(name))}`;
    const hosts = textsOf(injectHosts);
    if (mode !== 'mask') draft.skip(setting, 'Not needed: no variable goes in unless it is listed.');
    else if (hosts.length === 0) draft.skip(setting, 'Add it under "secrets", with the sites that may receive it.');
    else if (Object.keys(more).length > 0) draft.skip(setting, 'Only a whole variable can be a secret.');
    else draft.secret(setting, textOf(name) ?? '', hosts);
  }
  for (const { path, mode } of itemsOf(files).map(tableOf)) {
    draft.each(`${prefix}files`, path, (setting, file) => {
      if (mode === 'mask') draft.skip(setting, 'A file cannot hold a placeholder, so it stays out. Use "secrets".');
      draft.hide(setting, file);
    });
  }
  draft.skipRest(prefix, rest);
}

/** The settings that sandbox-runtime and Claude Code share. It leaves the writable paths to the caller. */
export function importShared(
  draft: Draft,
  prefix: string,
  { network, filesystem, credentials, ...rest }: Table,
): string[] {
  const { allowedDomains, deniedDomains, tlsTerminate, allowLocalPorts, ...otherNetwork } = tableOf(network);
  draft.each(`${prefix}network.allowedDomains`, allowedDomains, (setting, host) => draft.allow(setting, host));
  draft.each(`${prefix}network.deniedDomains`, deniedDomains, (setting, host) => draft.deny(setting, host));
  for (const port of itemsOf(allowLocalPorts)) draft.hostPort(`${prefix}network.allowLocalPorts`, port);
  importCredentials(draft, `${prefix}credentials.`, tableOf(credentials));
  const { excludeDomains, ...otherTls } = tableOf(tlsTerminate);
  draft.each(`${prefix}network.tlsTerminate.excludeDomains`, excludeDomains, (setting, host) =>
    draft.leaveUnopened(setting, host),
  );
  draft.skipRest(`${prefix}network.tlsTerminate.`, otherTls);
  draft.skipRest(`${prefix}network.`, otherNetwork, REASONS);

  const { denyRead, allowRead, allowWrite, denyWrite, ...otherFiles } = tableOf(filesystem);
  draft.each(`${prefix}filesystem.denyRead`, denyRead, (setting, path) => draft.hide(setting, path));
  draft.each(`${prefix}filesystem.allowRead`, allowRead, (setting, path) => draft.read(setting, path));
  draft.each(`${prefix}filesystem.denyWrite`, denyWrite, (setting, path) => draft.hold(setting, path));
  draft.skipRest(`${prefix}filesystem.`, otherFiles);
  draft.skipRest(prefix, rest, REASONS);
  return textsOf(allowWrite);
}

export function importSandboxRuntime(draft: Draft, settings: Table): void {
  draft.unlisted = 'block';
  draft.writeOnly('filesystem.allowWrite', importShared(draft, '', settings));
}

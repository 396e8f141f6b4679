import { itemsOf, tableOf, textOf, type Table } from '../text/loose-data';
import type { Draft } from './draft';
import { importShared } from './sandbox-runtime';

const READING = ['GET', 'HEAD'];

const BY_EFFECT = 'The sandbox judges what a command does, not its text or the tool that ran it.';
const LOST = { deny: 'refuse', ask: 'ask about' };
const ITS_OWN = "It is one of Claude Code's own settings, and stays in effect there.";
const REASONS = {
  env: 'Variables are not copied, since one may be a password. Add what commands need under "env" or "secrets".',
  hooks: 'Claude Code runs its hooks itself, outside the sandbox.',
  additionalDirectories: 'Commands see only the project. Add other folders that they need under "files".',
  defaultMode: 'It decides when Claude Code asks you. The sandbox is the same in every mode.',
};

type Entry = { setting: string; domain: string; access: unknown; path?: string; known: boolean };

function entriesOf(key: string, list: unknown): Entry[] {
  return itemsOf(list).map((item) => {
    const { domain, access, path, ...rest } = typeof item === 'string' ? ({ domain: item } as Table) : tableOf(item);
    const known = Object.keys(rest).length === 0 && (path === undefined || typeof path === 'string');
    const name = textOf(domain) ?? '';
    return { setting: `sandbox.network.${key}: ${name}`, domain: name, access, path: textOf(path), known };
  });
}

function importRules(draft: Draft, allow: unknown, deny: unknown): void {
  for (const { setting, domain, access = 'full', path, known } of entriesOf('allow', allow)) {
    const reads = /^read(?:-?only)?$/i.test(textOf(access) ?? '');
    if (!known || (!reads && !/^(?:full|all|(?:read-?)?write)$/i.test(textOf(access) ?? ''))) {
      draft.skip(setting, 'It has a condition that Bulkhead does not know.');
    } else {
      draft.allow(setting, domain, {
        methods: reads ? READING : undefined,
        paths: path === undefined ? undefined : [path],
      });
    }
  }
  for (const { setting, domain, path } of entriesOf('deny', deny)) {
    draft.deny(setting, domain, path === undefined ? undefined : [`${path.replace(/\*+$/, '')}**`]);
  }
}

/** In a permission, `//x` is an absolute path and `/x` is the project's. */
const permissionPath = (path: string): string => path.replace(/^\//, '');

function importPermissions(draft: Draft, { allow, deny, ask, ...rest }: Table): void {
  const permissions = { allow, deny, ask };
  for (const verdict of ['allow', 'deny', 'ask'] as const) {
    draft.each(`permissions.${verdict}`, permissions[verdict], (setting, rule) => {
      const [, tool, subject = ''] = /^(\w+)\((.*)\)$/s.exec(rule) ?? [];
      const host = tool === 'WebFetch' ? /^domain:(.*)/.exec(subject)?.[1] : undefined;
      if (host !== undefined && verdict === 'allow') draft.allow(setting, host, { methods: READING });
      else if (host !== undefined && verdict === 'deny') draft.deny(setting, host);
      else if (host !== undefined) importQuestion(draft, setting, host);
      else if (tool === 'Read' && verdict === 'deny') draft.hide(setting, permissionPath(subject));
      else if ((tool === 'Edit' || tool === 'Write') && verdict !== 'allow')
        draft.hold(setting, permissionPath(subject));
      else if (verdict === 'allow') draft.skip(setting, BY_EFFECT);
      else
        draft.widen(
          setting,
          `Bulkhead will not ${LOST[verdict]} these. ${BY_EFFECT} Keep them in Claude Code's settings.`,
        );
    });
  }
  draft.skipRest('permissions.', rest, REASONS, ITS_OWN);
}

function importQuestion(draft: Draft, setting: string, host: string): void {
  if (draft.allows(host)) draft.widen(setting, 'An allow rule covers this site, so you will not be asked.');
  else draft.skip(setting, 'Not needed: you are asked about every site that no rule names.');
}

export function importClaudeCode(draft: Draft, { sandbox, permissions, $schema: _, ...others }: Table): void {
  const { enabled, network, ...rest } = tableOf(sandbox);
  const { allow, ask, deny, allowManagedDomainsOnly, strictAllowlist, ...shared } = tableOf(network);
  if (enabled === false) draft.skip('sandbox.enabled', 'A policy cannot turn the sandbox off.');
  if (allowManagedDomainsOnly === true || strictAllowlist === true) draft.unlisted = 'block';
  importRules(draft, allow, deny);
  for (const path of importShared(draft, 'sandbox.', { ...rest, network: shared })) {
    draft.write(`sandbox.filesystem.allowWrite: ${path}`, path);
  }
  importPermissions(draft, tableOf(permissions));
  for (const { setting, domain } of entriesOf('ask', ask)) importQuestion(draft, setting, domain);
  draft.skipRest('', others, REASONS, ITS_OWN);
}

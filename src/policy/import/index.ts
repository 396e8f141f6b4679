import { join } from 'node:path';
import { getNodeValue } from 'jsonc-parser';
import { parse, TomlError } from 'smol-toml';
import { BulkheadError } from '../../base/errors';
import { MAX_DEPTH, MAX_FILE_BYTES, parseJsonc, problemsError } from '../text/jsonc';
import { isTable, tableOf, type Table } from '../text/loose-data';
import { documentUnderCeiling } from '../organisation/ceiling';
import { readOrganisation } from '../organisation/file';
import { setByOrganisation } from '../organisation/locks';
import { parsePolicy } from '../layers/parse';
import type { PolicyDocument } from '../schema';
import { importClaudeCode } from './claude-code';
import { importCodex } from './codex';
import { importDevContainer, isDevContainer } from './devcontainer';
import { findDevContainers } from './devcontainer/find';
import { Draft, type Place } from './draft';
import type { Remark } from './remarks';
import { importSandboxRuntime } from './sandbox-runtime';
import { importVscode, sandboxSettingsOf } from './vscode';

export type ImportSource = 'sandbox-runtime' | 'claude-code' | 'vscode' | 'codex' | 'devcontainer';

export interface Imported {
  source: ImportSource;
  document: PolicyDocument;
  /** Settings that were not carried over. */
  skipped: Remark[];
  /** Where the result allows more than the original did. */
  widened: Remark[];
}

const IMPORTERS: Record<Exclude<ImportSource, 'devcontainer'>, (draft: Draft, settings: Table) => void> = {
  'sandbox-runtime': importSandboxRuntime,
  'claude-code': importClaudeCode,
  vscode: importVscode,
  codex: importCodex,
};
const CODEX_KEYS = ['sandbox_mode', 'sandbox_workspace_write', 'default_permissions', 'permissions', 'profiles'];
const FIX = 'Correct the file and import it again.';

function isShallow(value: unknown, depth = MAX_DEPTH): boolean {
  return (
    typeof value !== 'object' || (depth > 0 && Object.values(value ?? {}).every((each) => isShallow(each, depth - 1)))
  );
}

function readToml(text: string, file: string): Table {
  try {
    const table = parse(text.replace(/^\ufeff/, '').replace(/\r(?!\n)/g, '\n'), { maxDepth: MAX_DEPTH });
    if (isShallow(table)) return table;
  } catch (error) {
    if (!(error instanceof TomlError)) throw error;
    const { line, column, message } = error;
    throw problemsError(file, [{ line, column, offset: 0, length: 0, message: message.split('\n', 1).join() }], FIX);
  }
  throw new BulkheadError(`${file} is nested too deep: the limit is ${MAX_DEPTH}.`, FIX, 'bad-policy');
}

function recognise(text: string, file: string): [ImportSource | undefined, Table] {
  const opensAsJson = /^\s*(?:\{|\/[/*]|$)/.test(text) || /\.(?:jsonc?|code-workspace)$/i.test(file);
  if (!opensAsJson && text.length <= MAX_FILE_BYTES) {
    const config = readToml(text, file);
    return [CODEX_KEYS.some((key) => key in config) ? 'codex' : undefined, config];
  }
  const { tree, problem } = parseJsonc(text);
  if (problem) throw problemsError(file, [problem], FIX);
  const settings = tableOf(tree && getNodeValue(tree));
  const { sandbox, permissions, network, filesystem, credentials } = settings;
  if (isDevContainer(settings, file)) return ['devcontainer', settings];
  if (sandboxSettingsOf(settings).length > 0) return ['vscode', settings];
  if (isTable(sandbox) || isTable(permissions)) return ['claude-code', settings];
  const domains = Object.keys(tableOf(network)).some((key) => key.endsWith('Domains'));
  return [domains || isTable(filesystem) || isTable(credentials) ? 'sandbox-runtime' : undefined, settings];
}

/** Translates another sandbox's settings. Which sandbox's they are is told from the content. */
export function importPolicy(text: string, file: string, place: Place = {}): Imported {
  const [source, settings] = recognise(text, file);
  if (!source) {
    throw new BulkheadError(
      `${file} holds no sandbox settings that Bulkhead knows.`,
      "Name a devcontainer.json, sandbox-runtime's .srt-settings.json, Claude Code's or VS Code's settings.json, or Codex's config.toml.",
      'bad-policy',
    );
  }
  const draft = new Draft(place);
  if (source !== 'devcontainer') IMPORTERS[source](draft, settings);
  const document = source === 'devcontainer' ? importDevContainer(draft, settings, file, place) : draft.finish();
  const { layer } = parsePolicy(JSON.stringify(document), 'the imported policy', 'project');
  const allowed = documentUnderCeiling({ document, layer }, readOrganisation());
  const overruled = allowed.overruled.map(({ key, description }) => ({
    setting: description,
    reason: `${setByOrganisation(key)}.`,
  }));
  return { source, document: allowed.document, skipped: [...draft.skipped, ...overruled], widened: draft.widened };
}

/** Where such settings usually are. */
export function importCandidates(root: string, home: string): string[] {
  const inProject = [
    ...findDevContainers(root),
    '.claude/settings.json',
    '.claude/settings.local.json',
    '.vscode/settings.json',
    '.codex/config.toml',
  ];
  const inHome = [
    '.srt-settings.json',
    '.claude/settings.json',
    '.codex/config.toml',
    `${process.platform === 'darwin' ? 'Library/Application Support' : '.config'}/Code/User/settings.json`,
  ];
  return [...inProject.map((path) => join(root, path)), ...inHome.map((path) => join(home, path))];
}

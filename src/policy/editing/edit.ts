import { existsSync, realpathSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { WorkspacePaths } from '../../base/paths';
import { recordProject } from '../../base/project-record';
import { repositoryState } from '../../base/repository';
import { inRepositoryTurn } from '../../base/repository/turn';
import { writeFileAtomic } from '../../base/state-file';
import { addItem, setValue } from './edit-text';
import { approveRemotes } from '../approval/git-remotes';
import { gatherChoices } from '../layers/choices';
import { parsePolicy } from '../layers/parse';
import { assertEditCounts } from '../organisation/ceiling';
import { readOrganisation } from '../organisation/file';
import { ruleAsWritten, WEB_PORTS, type RuleShape } from '../rules/rules';
import { assertStaysInProject, layerFile, type EditableLayer } from '../layers/sources';
import { readTextFile } from '../text/text-file';
import type { PresetName, TierName } from '../types';

export type NewRule = Pick<RuleShape, 'host'> & Partial<RuleShape>;

/** Rewrites a layer's file, making it if need be. A file that is broken, before or after the change, is left alone. */
export function editLayer(paths: WorkspacePaths, layer: EditableLayer, change: (text: string) => string): void {
  if (layer !== 'workspace') return rewrite(paths, layer, change);
  gatherChoices(paths);
  inRepositoryTurn(repositoryState(paths), () => rewrite(paths, layer, change));
  // A first choice has made the file, and the workspace needs its link to it.
  gatherChoices(paths);
}

function rewrite(paths: WorkspacePaths, layer: EditableLayer, change: (text: string) => string): void {
  const file = layerFile(paths, layer);
  const author = layer === 'project' ? 'project' : 'user';
  if (author === 'project') assertStaysInProject(paths, file);
  const before = readTextFile(file) ?? '';
  const was = parsePolicy(before, file, author);
  const after = change(before);
  if (after === before) return;
  assertEditCounts(was.layer, parsePolicy(after, file, author).layer, readOrganisation());
  writeLayer(paths, layer, after);
}

export function writeLayer(paths: WorkspacePaths, layer: EditableLayer, content: string | Uint8Array): void {
  const file = layerFile(paths, layer);
  if (layer === 'workspace') recordProject(paths);
  // npm would pack a policy with the project, and so publish the names of its private sites.
  if (layer === 'project' && !existsSync(dirname(file)))
    writeFileAtomic(join(dirname(file), '.npmignore'), '*\n', 0o644);
  // Writing to the real path keeps a link into a dotfiles repository.
  if (existsSync(file)) writeFileAtomic(realpathSync(file), content, statSync(file).mode & 0o777);
  else writeFileAtomic(file, content, layer === 'project' ? 0o644 : 0o600);
}

/** Port 80 or 443 is saved as the bare host, which covers both. */
export function addAllowRule(paths: WorkspacePaths, layer: EditableLayer, rule: NewRule): void {
  const port = rule.port !== undefined && WEB_PORTS.includes(rule.port) ? undefined : rule.port;
  const written = ruleAsWritten({ inspect: true, private: false, ...rule, port });
  editLayer(paths, layer, (text) => addItem(text, ['network', 'allow'], written));
}

/** Adding `git`, even again, approves the repository's present remotes. */
export function addPreset(paths: WorkspacePaths, layer: EditableLayer, preset: PresetName): void {
  editLayer(paths, layer, (text) => addItem(text, ['network', 'presets'], preset));
  if (preset === 'git') approveRemotes(paths);
}

/** `file` is one path of the project. It is saved as a pattern that matches no other. */
export function addShownFile(paths: WorkspacePaths, layer: EditableLayer, file: string): void {
  const pattern = `/${file.replace(/[\\*?[\]{}()!+@|]/g, '\\$&')}`;
  editLayer(paths, layer, (text) => addItem(text, ['files', 'show'], pattern));
}

/** Undefined takes the choice back. */
export function setTier(paths: WorkspacePaths, layer: EditableLayer, tier: TierName | undefined): void {
  editLayer(paths, layer, (text) => setValue(text, ['tier'], tier));
}

import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { readRemotes } from '../../policy/approval/git-remotes';
import { PRESET_NAMES, type PresetName } from '../../policy/types';

const MAX_FOLDERS = 200;
const MARKERS: Partial<Record<PresetName, RegExp>> = {
  npm: /^(?:package\.json|pnpm-workspace\.yaml)$/,
  pip: /^(?:pyproject\.toml|requirements.*\.txt|setup\.py|Pipfile|uv\.lock)$/,
  conda: /^(?:environment\.ya?ml|conda-lock\.yml)$/,
  cargo: /^Cargo\.toml$/,
  go: /^go\.(?:mod|work)$/,
  maven: /^(?:pom\.xml|build\.gradle(?:\.kts)?)$/,
};

const TOOLS: Partial<Record<PresetName, RegExp>> = {
  npm: /\b(?:p?np[mx]|yarn|bunx?|corepack)\b/,
  pip: /\b(?:pip[x3]?|uvx?|poetry|pdm)\b/,
  conda: /\b(?:conda|(?:micro)?mamba)\b/,
  cargo: /\bcargo\b/,
  go: /\bgo\b/,
  maven: /\b(?:mvn|gradle)w?\b/,
  docker: /\bdockerd?\b/,
};

/** The presets whose tools a command's line names. */
export function presetsUsedBy(command: string): PresetName[] {
  return PRESET_NAMES.filter((preset) => TOOLS[preset]?.test(command));
}

function entriesOf(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** The presets that a project needs, judged by the files at its top and one folder down. */
export function presetsFor(root: string): PresetName[] {
  const top = entriesOf(root);
  const below = top
    .filter((entry) => entry.isDirectory() && !/^(?:\.|node_modules$|vendor$)/.test(entry.name))
    .slice(0, MAX_FOLDERS)
    .flatMap(({ name }) => entriesOf(join(root, name)));
  const names = [...top, ...below].map(({ name }) => name);
  return PRESET_NAMES.filter((preset) =>
    preset === 'git' ? readRemotes(root).length > 0 : names.some((name) => MARKERS[preset]?.test(name)),
  );
}

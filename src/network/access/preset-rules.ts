import { unescape } from 'node:querystring';
import type { Environment, WorkspacePaths } from '../../base/paths';
import { Recent } from '../../base/recent';
import type { Allowed, Attempt } from '../../policy/rules/rules';
import type { NetworkRule, PresetName } from '../../policy/types';
import { downloadRules, resolvePreset, type FetchText, type Preset } from '../presets';
import { PresetFinder } from '../presets/finder';

/** Before refusing, configuration older than this is read again. */
const FRESH_MS = 10_000;
const REDIRECT_MS = 10 * 60_000;

interface Loaded {
  preset?: Preset;
  downloads: NetworkRule[];
  loadedAt: number;
  ready: Promise<void>;
  discovery?: Promise<void>;
}

/** The presets as one caller's configuration shapes them. */
export class Presets {
  private readonly loaded = new Map<PresetName, Loaded>();
  /** Where a preset's own registry sent a download, by host and port, then by target: decoded, as clients respell it. */
  private readonly redirects = new Recent<string, Recent<string, { rule: NetworkRule; until: number }>>(32);
  readonly finder: PresetFinder;

  constructor(private readonly context: { env: Environment; paths: WorkspacePaths }) {
    this.finder = new PresetFinder(context);
  }

  /** Reads only the user's configuration. What was read more than `maxAgeMs` ago is read again. */
  async load(names: PresetName[], maxAgeMs = Infinity): Promise<void> {
    await Promise.all(
      names.map((name) => {
        const known = this.loaded.get(name);
        if (known && Date.now() - known.loadedAt < maxAgeMs) return known.ready;
        const entry: Loaded = known ?? { downloads: [], loadedAt: 0, ready: Promise.resolve() };
        this.loaded.set(name, Object.assign(entry, { loadedAt: Date.now(), discovery: undefined }));
        return (entry.ready = resolvePreset(name, this.context).then((preset) => void (entry.preset = preset)));
      }),
    );
  }

  /** Asks the registries where their downloads are. */
  async discover(names: PresetName[], fetchText: FetchText): Promise<void> {
    await this.load(names, FRESH_MS);
    await Promise.all(
      this.entries(names).map(
        (entry) =>
          (entry.discovery ??=
            entry.preset && downloadRules(entry.preset, fetchText).then((rules) => void (entry.downloads = rules))),
      ),
    );
  }

  rules(names: PresetName[]): NetworkRule[] {
    return this.entries(names).flatMap(({ preset, downloads }) => [...(preset?.rules ?? []), ...downloads]);
  }

  notes(names: PresetName[]): string[] {
    return this.entries(names).flatMap(({ preset }) => preset?.notes ?? []);
  }

  /** Only a preset's own rule brings the token, so a wider rule for the registry does not let a command publish. */
  credential({ host, port, rule }: Allowed, target: string): string | undefined {
    const { credentials = [] } = [...this.loaded].find(([name]) => rule.source === `preset:${name}`)?.[1].preset ?? {};
    return credentials.find((each) => each.host === host && each.port === port && target.startsWith(each.pathPrefix))
      ?.authorization;
  }

  /** Lets that one URL be read, for a while. */
  noteRedirect({ host: from, rule: { source } }: Allowed, location: URL): void {
    const host = location.hostname;
    // Within the registry, a redirect could bring its token to a path that the preset leaves out.
    if (!source.startsWith('preset:') || location.protocol !== 'https:' || host === from) return;
    const port = Number(location.port) || 443;
    const rule = { host, port, methods: ['GET', 'HEAD'], inspect: true, private: false, publicOnly: true, source };
    const targets = this.redirects.obtain(`${host}:${port}`, () => new Recent(2048));
    targets.set(unescape(location.pathname + location.search), { rule, until: Date.now() + REDIRECT_MS });
  }

  /** The rule for an attempt that follows a noted redirect, as a list of none or one. */
  redirectRules(names: PresetName[], { host, port, path }: Attempt): NetworkRule[] {
    const targets = this.redirects.get(`${host}:${port}`);
    const noted = path === undefined ? [...(targets?.values() ?? [])].at(-1) : targets?.get(unescape(path));
    const stands = noted && noted.until > Date.now() && names.some((name) => noted.rule.source === `preset:${name}`);
    return stands ? [noted.rule] : [];
  }

  private entries(names: PresetName[]): Loaded[] {
    return names.flatMap((name) => this.loaded.get(name) ?? []);
  }
}

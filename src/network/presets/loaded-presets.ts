import { unescape } from 'node:querystring';
import { Recent } from '../../base/recent';
import type { Allowed, Attempt } from '../../policy/rules/rules';
import type { NetworkRule, PresetName } from '../../policy/types';
import { downloadRules, resolvePreset, type FetchText, type Preset, type PresetContext } from '.';
import { PullTokens } from './docker/tokens';
import { PresetFinder } from './finder';
import { portOf } from './registry';

/** Before refusing, configuration older than this is read again. */
const FRESH_MS = 10_000;
const REDIRECT_MS = 10 * 60_000;

interface Loaded {
  preset?: Preset;
  downloads: NetworkRule[];
  /** Absent once it has expired. */
  loadedAt?: number;
  ready: Promise<void>;
  discovery?: Promise<void>;
}

/** The presets as one caller's configuration shapes them. */
export class LoadedPresets {
  private readonly loaded = new Map<PresetName, Loaded>();
  /** Where a preset's own registry sent a download, by host and port, then by target: decoded, as clients respell it. */
  private readonly redirects = new Recent<string, Recent<string, { rule: NetworkRule; until: number }>>(32);
  private readonly tokens = new PullTokens();
  private finder?: PresetFinder;

  constructor(private readonly context: PresetContext) {}

  /** Reads the user's configuration, and sends nothing. What has expired, or is older than `maxAgeMs`, is read again. */
  async load(names: PresetName[], maxAgeMs = Infinity): Promise<void> {
    await Promise.all(
      names.map((name) => {
        const known = this.loaded.get(name);
        if (known?.loadedAt !== undefined && Date.now() - known.loadedAt < maxAgeMs) return known.ready;
        const entry: Loaded = known ?? { downloads: [], ready: Promise.resolve() };
        this.loaded.set(name, Object.assign(entry, { loadedAt: Date.now(), discovery: undefined }));
        return (entry.ready = resolvePreset(name, this.context).then(async (preset) => {
          Object.assign(entry, { preset, downloads: await downloadRules(preset) });
        }));
      }),
    );
  }

  /** What was read stands until the next `load` has read it again. */
  expire(): void {
    for (const entry of this.loaded.values()) entry.loadedAt = undefined;
    this.finder = undefined;
  }

  hasRead(names: PresetName[]): boolean {
    return names.every((name) => this.loaded.get(name)?.preset);
  }

  /** The preset, beyond those `inForce`, that would allow a blocked attempt. `command` hints at the likely ones. */
  async suggest(inForce: PresetName[], attempt: Attempt, command?: string): Promise<PresetName | undefined> {
    const preset = await (this.finder ??= new PresetFinder(this.context)).find(attempt, command);
    // Adding git again approves a remote that is new.
    return preset === 'git' || !inForce.some((name) => name === preset) ? preset : undefined;
  }

  /** Asks the registries where their downloads are. */
  async discover(names: PresetName[], fetchText: FetchText, maxAgeMs = FRESH_MS): Promise<void> {
    await this.load(names, maxAgeMs);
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

  /** As `credential`, for a registry of images. */
  async pullToken({ host, port, rule }: Allowed, target: string, fetchText: FetchText): Promise<string | undefined> {
    const { registries = [] } = (rule.source === 'preset:docker' && this.loaded.get('docker')?.preset) || {};
    const registry = registries.find(({ url }) => url.hostname === host && portOf(url) === port);
    return registry && this.tokens.authorization(registry, target, fetchText);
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

import {
  describeReach,
  loosening,
  riskiestFirst,
  type Wording,
  wordSetVariable,
  wordAllow,
  wordPassedVariable,
  wordPreset,
  wordSecret,
} from './loosenings';
import { DEFAULTS } from '../layers/merge';
import { hostMatches } from '../rules/names';
import { spellBytes, spellDuration } from '../text/quantities';
import { denyCovers, overlap } from './rule-sets';
import { spellRule, type RuleShape } from '../rules/rules';
import type { Layer } from '../schema';
import { TIER_NAMES, type Loosening, type SecretRule } from '../types';

type Pick<Value> = (layer: Layer) => Value | null | undefined;

/** Compares what a project's file wants with what the user approved, key by key, and collects what must wait. */
class Comparison {
  readonly pending: Loosening[] = [];

  constructor(
    private readonly wanted: Layer,
    private readonly approved: Layer,
    private readonly user: Layer,
  ) {}

  /** A value that is left out falls to the user's own, which may be looser than the approved one. */
  single<Value>(
    key: string,
    pick: Pick<Value>,
    isLooser: (next: Value | undefined, now: Value | undefined) => boolean,
    word: (next: Value | undefined, now: Value | undefined) => Wording,
  ): Value | undefined {
    const below = pick(this.user) ?? pick(DEFAULTS) ?? undefined;
    const [next, now] = [pick(this.wanted) ?? below, pick(this.approved) ?? below];
    const waits = isLooser(next, now);
    if (waits) this.wait(key, word(next, now));
    return pick(waits ? this.approved : this.wanted) ?? undefined;
  }

  /** `order` runs from the loosest value to the strictest. */
  ranked<Value>(key: string, pick: Pick<Value>, order: readonly Value[], word: (next?: Value, now?: Value) => Wording) {
    const rank = (value: Value | undefined): number => (value === undefined ? 0 : order.indexOf(value));
    return this.single(key, pick, (next, now) => rank(next) < rank(now), word);
  }

  limit(name: 'memory' | 'cpus' | 'processes' | 'timeout', spell: (value: number) => string): number | undefined {
    return this.single(
      `limits.${name}`,
      ({ limits }) => limits?.[name],
      (next = Infinity, now = Infinity) => next > now,
      (next, now = 0) => [
        'low',
        next === undefined
          ? `Remove the ${name} limit of ${spell(now)}.`
          : `Raise the ${name} limit from ${spell(now)} to ${spell(next)}.`,
      ],
    );
  }

  /** For a value with no order, any change waits. */
  exact<Value>(key: string, pick: Pick<Value>, word: (next: Value | undefined) => Wording): Value | undefined {
    return this.single(key, pick, (next, now) => String(next) !== String(now), word);
  }

  /** A list of rights: an added item waits. */
  grants<Item>(key: string, pick: Pick<Item[]>, word: (item: Item) => Wording): Item[] {
    const granted = new Set(this.granted(pick));
    const wanted = [...new Set(pick(this.wanted))];
    for (const item of wanted) if (!granted.has(item)) this.wait(key, word(item));
    return wanted.filter((item) => granted.has(item));
  }

  /** The approved items that a list of restrictions has dropped. They stay in force. */
  dropped<Item>(key: string, pick: Pick<Item[]>, word: (item: Item) => Wording, covers = Object.is): Item[] {
    const kept = [...(pick(this.wanted) ?? []), ...(pick(this.user) ?? [])];
    const dropped = (pick(this.approved) ?? []).filter((item) => !kept.some((each) => covers(each, item)));
    for (const item of dropped) this.wait(key, word(item));
    return dropped;
  }

  restrictions<Item>(key: string, pick: Pick<Item[]>, word: (item: Item) => Wording, covers = Object.is): Item[] {
    return [...(pick(this.wanted) ?? []), ...this.dropped(key, pick, word, covers)];
  }

  /** Of a rule that was widened, the part that was approved stays in force. */
  allowRules(): RuleShape[] {
    const granted = this.granted(({ network }) => network?.allow);
    const spelt = new Set(granted.map(spellRule));
    return (this.wanted.network?.allow ?? []).flatMap((rule) => {
      if (spelt.has(spellRule(rule))) return [rule];
      const parts = granted.flatMap((each) => overlap(rule, each) ?? []);
      if (parts.includes(rule)) return [rule];
      const onlyNamed = parts.some((part) => spellRule(part) === spellRule(rule));
      const named: Wording = ['low', `Name ${rule.host} exactly, which lets it resolve to a private address.`];
      this.wait('network.allow', onlyNamed ? named : wordAllow(rule));
      // The user's own rules are in force anyway, and a narrower copy must not take their place.
      return (this.approved.network?.allow ?? []).flatMap((each) => overlap(rule, each) ?? []);
    });
  }

  secrets(): Record<string, SecretRule> {
    return this.entries(
      'secrets',
      (layer) => layer.secrets,
      (next, now) =>
        next.from === now.from && next.hosts.every((host) => now.hosts.some((own) => hostMatches(own, host))),
      wordSecret,
    );
  }

  /** Named values: a new or changed one waits, and the approved one stays. One left out falls to the user's own. */
  entries<Value>(
    key: string,
    pick: Pick<Record<string, Value>>,
    isWithin: (next: Value, now: Value) => boolean,
    word: (name: string, value: Value) => Wording,
  ): Record<string, Value> {
    const [approved, own] = [this.approved, this.user].map((layer) => new Map(Object.entries(pick(layer) ?? {})));
    const inForce = new Map<string, Value>();
    for (const [name, next] of Object.entries(pick(this.wanted) ?? {})) {
      const now = approved?.get(name) ?? own?.get(name);
      const waits = now === undefined || !isWithin(next, now);
      if (waits) this.wait(`${key}.${name}`, word(name, next));
      const value = waits ? approved?.get(name) : next;
      if (value !== undefined) inForce.set(name, value);
    }
    for (const [name, now] of approved ?? []) {
      const next = inForce.has(name) ? undefined : own?.get(name);
      if (next === undefined || isWithin(next, now)) continue;
      this.wait(`${key}.${name}`, word(name, next));
      inForce.set(name, now);
    }
    return Object.fromEntries(inForce);
  }

  private granted<Item>(pick: Pick<Item[]>): Item[] {
    return [...(pick(this.approved) ?? []), ...(pick(this.user) ?? [])];
  }

  private wait(key: string, wording: Wording): void {
    this.pending.push(loosening(key, wording));
  }
}

function restrainNetwork(compare: Comparison): Layer['network'] {
  return {
    presets: compare.grants('network.presets', ({ network }) => network?.presets, wordPreset),
    allow: compare.allowRules(),
    deny: compare.restrictions(
      'network.deny',
      ({ network }) => network?.deny,
      (rule) => ['medium', `Stop denying ${describeReach(rule)}.`],
      denyCovers,
    ),
    unlisted: compare.ranked(
      'network.unlisted',
      ({ network }) => network?.unlisted,
      ['ask', 'block'],
      () => ['low', 'Ask you about unlisted hosts instead of blocking them.'],
    ),
    sshAgent: compare.ranked(
      'network.sshAgent',
      ({ network }) => network?.sshAgent,
      [true, false],
      () => ['high', 'Let commands sign and log in as you with the keys in your SSH agent.'],
    ),
  };
}

function restrainFiles(compare: Comparison): Layer['files'] {
  const privateFolders: Pick<string[]> = ({ files }) => files?.private;
  return {
    mode: compare.ranked(
      'files.mode',
      ({ files }) => files?.mode,
      ['direct', 'gated'],
      () => ['high', 'Let commands write straight into the project, with no review and no undo (direct mode).'],
    ),
    hide: compare.restrictions(
      'files.hide',
      ({ files }) => files?.hide,
      (glob) => ['high', `Stop hiding ${glob} from commands.`],
    ),
    hold: compare.restrictions(
      'files.hold',
      ({ files }) => files?.hold,
      (glob) => ['medium', `Let changes to ${glob} land without your review.`],
    ),
    // A private folder is outside undo, and an ordinary one reaches the host: both directions give something up.
    private: [
      ...compare.grants('files.private', privateFolders, (glob) => [
        'low',
        `Keep ${glob} inside the sandbox. Work done there would not reach your project.`,
      ]),
      ...compare.dropped('files.private', privateFolders, (glob) => [
        'medium',
        `Let ${glob} come back to your machine.`,
      ]),
    ],
    read: compare.grants(
      'files.read',
      ({ files }) => files?.read,
      (path) => ['high', `Let commands read ${path} on your machine.`],
    ),
  };
}

/**
 * The part of a project's file that is in force, and what waits. The result is never looser than `approved` laid over
 * `user`, and holds everything that `wanted` tightens.
 */
export function restrain(wanted: Layer, approved: Layer, user: Layer): { layer: Layer; pending: Loosening[] } {
  const compare = new Comparison(wanted, approved, user);
  const layer: Layer = {
    tier: compare.ranked(
      'tier',
      ({ tier }) => tier,
      TIER_NAMES,
      (next, now) => ['high', `Run commands on ${next ? `the weaker ${next}` : 'any'} tier instead of ${now}.`],
    ),
    image: compare.exact(
      'image',
      ({ image }) => image,
      (next) => ['medium', `Take the sandbox's tools from ${next ? `the image ${next}` : 'the default image'}.`],
    ),
    network: restrainNetwork(compare),
    files: restrainFiles(compare),
    secrets: compare.secrets(),
    env: {
      pass: compare.grants('env.pass', ({ env }) => env?.pass, wordPassedVariable),
      set: compare.entries('env.set', ({ env }) => env?.set, Object.is, wordSetVariable),
    },
    ports: {
      publish: compare.grants(
        'ports.publish',
        ({ ports }) => ports?.publish,
        (port) => ['low', `Let the sandbox serve port ${port} on your machine's loopback.`],
      ),
      host: compare.grants(
        'ports.host',
        ({ ports }) => ports?.host,
        (port) => ['high', `Let commands reach the service on port ${port} of your machine.`],
      ),
    },
    limits: {
      memory: compare.limit('memory', spellBytes),
      cpus: compare.limit('cpus', String),
      processes: compare.limit('processes', String),
      timeout: compare.limit('timeout', spellDuration),
    },
    microvm: {
      host: compare.exact(
        'microvm.host',
        ({ microvm }) => microvm?.host,
        (next) => [
          'high',
          `Log in to ${next ?? 'your default microVM host'} with your SSH keys and copy the project there.`,
        ],
      ),
    },
    alerts: {
      stopOnSerious: compare.ranked(
        'alerts.stopOnSerious',
        ({ alerts }) => alerts?.stopOnSerious,
        [false, true],
        () => ['medium', 'Keep the sandbox running after a serious alert.'],
      ),
      watch: compare.ranked(
        'alerts.watch',
        ({ alerts }) => alerts?.watch,
        ['off', 'auto', 'on'],
        (next, now) => ['medium', `Watch less for escape attempts ("${next}" instead of "${now}").`],
      ),
    },
  };
  return { layer, pending: riskiestFirst(compare.pending) };
}

import { posix } from 'node:path';
import { printable } from '../../base/text';
import { readHostPattern } from '../rules/host-patterns';
import { itemsOf, type Table } from '../text/loose-data';
import { hostMatches, hostsOverlap, isAddress } from '../rules/names';
import { checkPolicyText } from '../layers/parse';
import { ruleAsWritten, type RuleShape } from '../rules/rules';
import { POLICY_VERSION, type PolicyDocument } from '../schema';
import type { SecretRule } from '../types';
import type { Remark } from './remarks';

/** Lets absolute paths in the original be recognised as the project's. */
export interface Place {
  root?: string;
  home?: string;
  /** Whether the sandbox may not read this path of the project. */
  isHidden?: (path: string) => boolean;
}

type Narrowing = Partial<Pick<RuleShape, 'methods' | 'paths' | 'inspect'>>;

const EVERY_SITE = /^\*+$/;
const NO_SUCH = 'Bulkhead has no such setting.';

/** Folders that the `host` image may show. */
const SYSTEM_FOLDER = /^\/(?:usr|etc|opt|bin|sbin|lib\w*|nix)(?:\/|$)/;

/** Temporary folders, devices, and tools' caches and settings. */
const OWN_FOLDER =
  /^\/(?:$|(?:private\/)?(?:tmp|var|run|dev|proc|sys)(?:\/|$))|^~\/(?:Library|go|bin)(?:\/|$)|\/\.|\/node_modules\b/;

const contains = (folder: string, path: string): boolean => `${path}/`.startsWith(`${folder.replace(/\/$/, '')}/`);

/** Whether a folder may hold something that a path or a glob names. */
function mayHold(folder: string, pattern: string): boolean {
  const fixed = pattern.replace(/\/[^/]*\*.*/, '');
  return contains(folder, fixed) || (fixed !== pattern && contains(fixed, folder));
}

/** A policy being translated. Whatever is not carried over is written down, and so is whatever comes out wider. */
export class Draft {
  readonly skipped: Remark[] = [];
  readonly widened: Remark[] = [];
  unlisted?: 'block';
  private opened?: { setting: string; unlisted: 'read' | 'allow' };
  private allowed: RuleShape[] = [];
  private readonly denied: RuleShape[] = [];
  private deniesAll = false;
  private readonly hidden: string[] = [];
  private readonly held: string[] = [];
  private readonly readable: { setting: string; path: string }[] = [];
  private readonly writable: { setting: string; path: string }[] = [];
  private readonly unreadable: string[] = [];
  private readonly unwritable: string[] = [];
  private readonly hostPorts = new Set<unknown>();
  private readonly secrets = new Map<string, SecretRule>();

  constructor(private readonly place: Place) {}

  skip(setting: string, reason: string): void {
    this.skipped.push({ setting: printable(setting, 200), reason: printable(reason) });
  }

  widen(setting: string, reason: string): void {
    this.widened.push({ setting: printable(setting, 200), reason: printable(reason) });
  }

  /** Hands each item of a list to `take`, with a name for it in remarks. */
  each(key: string, list: unknown, take: (setting: string, item: string) => void): void {
    for (const item of itemsOf(list)) {
      if (typeof item === 'string') take(`${key}: ${item}`, item.trim());
      else this.skip(key, 'One item is not text.');
    }
  }

  /** Lists the settings that were left over. Values stay out of the remarks, since one may be a password. */
  skipRest(prefix: string, rest: Table, reasons: Record<string, string> = {}, otherwise = NO_SUCH): void {
    for (const key of Object.keys(rest)) {
      this.skip(prefix + key, (Object.hasOwn(reasons, key) && reasons[key]) || otherwise);
    }
  }

  allow(setting: string, typed: string, narrowing: Narrowing = {}): void {
    if (EVERY_SITE.test(typed) && !narrowing.paths) return this.open(setting, narrowing.methods ? 'read' : 'allow');
    const pattern = readHostPattern(typed, 'allow');
    if ('problem' in pattern) return this.skip(setting.replace(/\/\/.*@/, '//'), pattern.problem);
    const rule = { ...pattern, inspect: true, private: false, ...narrowing };
    if (this.fits(setting, { network: { allow: [ruleAsWritten(rule)] } })) this.allowed.push(rule);
  }

  /** For an original whose network is open. The widest setting counts. */
  open(setting: string, unlisted: 'read' | 'allow' = 'allow'): void {
    if (this.opened?.unlisted !== 'allow') this.opened = { setting, unlisted };
  }

  allows(host: string): boolean {
    return this.opened !== undefined || this.allowed.some((rule) => hostMatches(rule.host, host.toLowerCase()));
  }

  /** A denial that cannot be said exactly is made broader. */
  deny(setting: string, typed: string, paths?: string[]): void {
    if (EVERY_SITE.test(typed)) {
      this.deniesAll = true;
      this.unlisted = 'block';
      return;
    }
    if (isAddress(typed)) return this.skip(setting, 'Not needed: a bare address is always refused.');
    const host = typed.replace(/^\w+:\/\//, '').replace(/\/.*/, '');
    const pattern = readHostPattern(host.replace(/^.*[*?][^.]*\.|^\./, '*.'), 'deny');
    if ('problem' in pattern) return this.widen(setting, `This denial was lost. ${pattern.problem}`);
    const rule = { ...pattern, inspect: true, private: false };
    const narrow = { ...rule, paths };
    this.denied.push(problemOf({ network: { deny: [ruleAsWritten(narrow)] } }) ? rule : narrow);
  }

  /** Call after the allow rules and the secrets. */
  leaveUnopened(setting: string, typed: string): void {
    const host = typed.toLowerCase();
    const related = (other: string): boolean => hostsOverlap(host, other);
    if ([...this.secrets.values()].some(({ hosts }) => hosts.some(related))) {
      return this.skip(setting, 'This site receives a secret, so its traffic must be inspected.');
    }
    const open = this.allowed.filter((rule) => !rule.methods && !rule.paths && related(rule.host));
    if (open.length === 0) return this.skip(setting, 'No rule allows the whole of this site.');
    for (const rule of open) {
      if (hostMatches(host, rule.host)) rule.inspect = false;
      else this.allow(setting, rule.port === undefined ? host : `${host}:${rule.port}`, { inspect: false });
    }
  }

  secret(setting: string, name: string, hosts: string[]): void {
    const secret = { from: `env:${name}`, hosts: hosts.map((host) => host.toLowerCase()) };
    if (this.fits(setting, { secrets: { [name]: secret } })) this.secrets.set(name, secret);
  }

  hostPort(setting: string, port: unknown): void {
    if (this.fits(setting, { ports: { host: [port] } })) this.hostPorts.add(port);
  }

  hide(setting: string, path: string): void {
    const glob = this.inProject(path);
    this.unreadable.push(this.absolute(path));
    if (glob !== undefined) return this.restrict(setting, 'hide', glob);
    if (SYSTEM_FOLDER.test(path))
      this.widen(setting, "The sandbox shows your computer's system folders, and may show this one.");
    else if (this.place.root === undefined)
      this.skip(setting, 'Only paths in the project can be hidden; others stay out.');
    else this.skip(setting, 'Not needed: the sandbox sees only the project and your tools.');
  }

  hold(setting: string, path: string): void {
    const glob = this.inProject(path);
    if (glob !== undefined) return this.restrict(setting, 'hold', glob);
    this.unwritable.push(this.absolute(path));
    this.skip(setting, 'Not needed: outside the project, only what files.write lists can be written.');
  }

  read(setting: string, path: string): void {
    const folder = path.replace(/\/(?:\*\*)?$/, '');
    if (this.inProject(path) !== undefined) this.skip(setting, 'The project is readable, apart from its hidden files.');
    else if (this.fits(setting, { files: { read: [folder] } })) this.readable.push({ setting, path: folder });
  }

  readOnly(setting: string, path: string): void {
    if (this.inProject(path) !== undefined) return this.hold(setting, path);
    this.unwritable.push(this.absolute(path));
    this.read(setting, path);
  }

  /** For an original in which only the listed paths could be written. */
  writeOnly(key: string, paths: string[]): void {
    const globs = paths.flatMap((path) => this.inProject(path) ?? []);
    for (const path of paths) this.write(`${key}: ${path}`, path);
    const { root } = this.place;
    if (globs.includes('**') || (root && paths.some((path) => contains(this.absolute(path), root)))) return;
    if (globs.length === 0) this.held.push('**');
    else this.widen(key, `Only ${globs.join(', ')} could be written. Now all of the project can, with undo.`);
  }

  write(setting: string, path: string): void {
    if (this.inProject(path) !== undefined) return;
    const { root, home } = this.place;
    const full = this.absolute(path.replace(/\/\*\*$/, '')).replace(/(?<=.)\/$/, '');
    const folder = home && contains(home, full) ? `~${full.slice(home.length)}` : full;
    // A folder that the gate would refuse stops every command, so only what looks like another project is carried over.
    if (folder === '~' || OWN_FOLDER.test(folder) || SYSTEM_FOLDER.test(folder) || (root && contains(full, root)))
      return this.skip(
        setting,
        'The sandbox has a home and a /tmp of its own. List another repository under files.write.',
      );
    if (folder.includes('*')) return this.skip(setting, 'Only whole folders can be listed under files.write.');
    if (this.fits(setting, { files: { write: [folder] } })) this.writable.push({ setting, path: folder });
  }

  finish(): PolicyDocument {
    if (this.deniesAll) {
      for (const { host } of this.allowed) this.skip(host, 'The original also denies every site.');
      if (this.opened) this.skip(this.opened.setting, 'The original also denies every site.');
      [this.allowed, this.opened] = [[], undefined];
    }
    const unlisted = this.opened?.unlisted ?? this.unlisted;
    if (this.opened) {
      const became = `It became "unlisted": "${unlisted}", with which data can leave.`;
      this.skip(this.opened.setting, `${became} Private addresses, and ports other than 80 and 443, still need rules.`);
    }
    const read = this.clearOf(this.unreadable, this.readable, 'show');
    const write = this.clearOf([...this.unreadable, ...this.unwritable], this.writable, 'open');
    const rules = (list: RuleShape[]): unknown[] => [
      ...new Map(list.map(ruleAsWritten).map((rule) => [JSON.stringify(rule), rule])).values(),
    ];
    return filled({
      version: POLICY_VERSION,
      network: filled({ allow: rules(this.allowed), deny: rules(this.denied), unlisted }),
      files: filled({ hide: [...new Set(this.hidden)], hold: [...new Set(this.held)], read, write }),
      secrets: Object.fromEntries(this.secrets),
      ports: filled({ host: [...this.hostPorts] }),
    });
  }

  /** The folders that hold nothing denied. */
  private clearOf(denials: string[], folders: { setting: string; path: string }[], verb: string): string[] {
    const clear = folders.flatMap(({ setting, path }) => {
      const inside = denials.find((denied) => mayHold(this.absolute(path), denied));
      if (inside !== undefined) this.skip(setting, `It would ${verb} ${inside}, which the original denies.`);
      return inside === undefined ? path : [];
    });
    return [...new Set(clear)];
  }

  private restrict(setting: string, key: 'hide' | 'hold', glob: string): void {
    const problem = problemOf({ files: { [key]: [glob] } });
    if (problem) this.widen(setting, `This restriction was lost. ${problem}`);
    else (key === 'hide' ? this.hidden : this.held).push(glob);
  }

  private absolute(path: string): string {
    const { root = '.', home = '~' } = this.place;
    const expanded = path.replace(/^~(?=\/|$)/, () => home);
    return posix.normalize(/^[/~]/.test(expanded) ? expanded : posix.join(root, expanded));
  }

  /** The same files as a pattern of the project's, or undefined for a path outside it. */
  private inProject(path: string): string | undefined {
    const { root = '.' } = this.place;
    const full = this.absolute(path);
    const [, above, anywhere] = /^(.*?)\/(\*\*\/.+)$/.exec(full) ?? [];
    if (above !== undefined && /^[/~]/.test(full) && (root === '.' || contains(above, root))) return anywhere;
    if (root === '.' ? /^(?:[/~]|\.\.(?:\/|$))/.test(full) : !contains(root, full)) return undefined;
    const glob = (root === '.' ? full : full.slice(root.length + 1)).replace(/\/$/, '');
    return glob === '' || glob === '.' ? '**' : glob;
  }

  /** Whether a policy can hold this. If not, the setting is listed as left out. */
  fits(setting: string, fragment: Table): boolean {
    const problem = problemOf(fragment);
    if (problem) this.skip(setting, problem);
    return problem === undefined;
  }
}

function problemOf(fragment: Table): string | undefined {
  return checkPolicyText(JSON.stringify(fragment), 'project').problems[0]?.message.replace(/^\S+: /, '');
}

export function filled(table: Table): Table {
  const isEmpty = (value: unknown): boolean => typeof value === 'object' && Object.keys(value ?? {}).length === 0;
  return Object.fromEntries(Object.entries(table).filter(([, value]) => value !== undefined && !isEmpty(value)));
}

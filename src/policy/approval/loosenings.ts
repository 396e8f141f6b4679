import { printable } from '../../base/text';
import { isWildcard } from '../rules/names';
import type { RuleShape } from '../rules/rules';
import type { Loosening, PresetName, SecretRule } from '../types';

export type Risk = Loosening['risk'];
export type Wording = readonly [risk: Risk, description: string];

const RISKS: Risk[] = ['high', 'medium', 'low'];
const SECRETIVE = /token|secret|key|pass|auth|cred|cookie|session|dsn/i;
const READING_METHODS = ['GET', 'HEAD', 'OPTIONS'];

export function loosening(key: string, [risk, description]: Wording): Loosening {
  return { key, description: printable(description), risk };
}

export function riskiestFirst(loosenings: Loosening[]): Loosening[] {
  return loosenings.toSorted((a, b) => RISKS.indexOf(a.risk) - RISKS.indexOf(b.risk));
}

export function onlyReads(rule: RuleShape): boolean {
  return rule.methods?.every((method) => READING_METHODS.includes(method)) ?? false;
}

/** Such as "GET requests to /v1/** on api.example.com". */
export function describeReach({ host, port, methods, paths }: RuleShape): string {
  const name = isWildcard(host) ? `every host under ${host.slice(2)} (${host})` : host;
  const place = port === undefined ? name : `${name}, port ${port}`;
  if (!methods && !paths) return `connections to ${place}`;
  return `${methods ? `${methods.join(', ')} ` : ''}requests to ${paths ? `${paths.join(', ')} on ` : ''}${place}`;
}

export function wordAllow(rule: RuleShape): Wording {
  const sentences = [`Allow ${describeReach(rule)}.`];
  if (!onlyReads(rule)) sentences.push("Commands could send the project's files there.");
  if (!rule.inspect) sentences.push('The traffic would not be inspected.');
  if (rule.private) sentences.push('The name may lead into your private network.');
  const wide = rule.private || !rule.inspect || (isWildcard(rule.host) && !onlyReads(rule));
  return [wide ? 'high' : onlyReads(rule) ? 'low' : 'medium', sentences.join(' ')];
}

export function wordPreset(preset: PresetName): Wording {
  return preset === 'git'
    ? ['low', "Allow fetching from this repository's remotes, but not pushing (the git preset)."]
    : ['low', `Allow downloads from your ${preset} registry, but not publishing (the ${preset} preset).`];
}

export function wordSecret(name: string, { from, hosts }: SecretRule): Wording {
  return ['high', `Send your secret ${from} to ${hosts.join(', ')} when a command uses ${name}.`];
}

export function wordPassedVariable(name: string): Wording {
  const risk = SECRETIVE.test(name) || /url/i.test(name) ? 'high' : 'medium';
  return [risk, `Show commands the real value of your variable ${name}.`];
}

export function wordSetVariable(name: string, value: string): Wording {
  const shown = SECRETIVE.test(name) || /:\/\/[^/]*@/.test(value) ? 'a fixed value' : JSON.stringify(value);
  return ['low', `Set ${name} to ${shown} inside the sandbox.`];
}

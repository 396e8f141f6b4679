import { existsSync } from 'node:fs';
import { METHODS } from 'node:http';
import { join, relative } from 'node:path';
import { isWithin } from '../../base/paths';
import { printable } from '../../base/text';
import type { Key } from '../keys/table';
import { hostsOverlap } from '../rules/names';
import type { Layer } from '../schema';
import { nearestWord } from './misspelling';

/** A value that is valid, but cannot do what it seems to. A form refuses it. A file still loads, with a warning. */
export interface Doubt {
  key: Key;
  /** Where it is, below the key. */
  at: (string | number)[];
  message: string;
}

/** What a layer's values are judged against. */
export interface Surroundings {
  root: string;
  /** The names and wildcards that some rule or preset allows. Undefined when any site may be reached. */
  sites?: string[];
  /** The variables that Bulkhead sets for every command, over the policy's. */
  ownVariables: string[];
}

const USUAL_METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

/** The gateway reads requests with Node's parser, which knows no others. */
function unknownMethods({ network }: Layer): Doubt[] {
  return (['allow', 'deny'] as const).flatMap((list) =>
    (network?.[list] ?? []).flatMap(({ host, methods = [] }, index) =>
      methods
        .filter((method) => !METHODS.includes(method))
        .map((method): Doubt => {
          const near = nearestWord(method, USUAL_METHODS);
          const hint = near ? `Did you mean ${near}?` : `The usual ones are ${USUAL_METHODS.join(', ')}.`;
          const message = `${method} is not an HTTP method, so it matches no request to ${host}. ${hint}`;
          return { key: `network.${list}`, at: [index, 'methods'], message };
        }),
    ),
  );
}

function unreachableSecrets({ secrets }: Layer, { sites }: Surroundings): Doubt[] {
  return Object.entries(secrets ?? {}).flatMap(([name, { hosts }]) =>
    hosts
      .filter((host) => sites && !sites.some((site) => hostsOverlap(site, host)))
      .map((host) => ({
        key: 'secrets',
        at: [name, 'hosts'],
        message: `${host} is not an allowed site, so ${name} would not reach it. Add the site to "network.allow" first.`,
      })),
  );
}

function overriddenVariables({ env }: Layer, { ownVariables }: Surroundings): Doubt[] {
  const given = [
    ...Object.keys(env?.set ?? {}).map((name) => ({ key: 'env.set' as const, at: [name], name })),
    ...(env?.pass ?? []).map((name, index) => ({ key: 'env.pass' as const, at: [index], name })),
  ];
  return given
    .filter(({ name }) => ownVariables.includes(name))
    .map(({ key, at, name }) => ({
      key,
      at,
      message: `Bulkhead sets ${name} itself, so this has no effect. To use a proxy or a certificate of your own, set it on your computer, outside the sandbox.`,
    }));
}

/** In a pattern, a leading slash means the top of the project. */
function fullPathProblem(pattern: string, root: string): string | undefined {
  const [before, top = '', below] = pattern.split('/');
  if (before !== '' || !below) return undefined;
  const problem = `${pattern} is a full path, and matches nothing: a pattern starts at the top of the project.`;
  if (isWithin(root, pattern)) return `${problem} Write "${relative(root, pattern) || '**'}".`;
  if (!existsSync(`/${top}`) || existsSync(join(root, top))) return undefined;
  return `${problem} For a folder of the project, write "${pattern.slice(1)}".`;
}

function fullPaths({ files }: Layer, { root }: Surroundings): Doubt[] {
  return (['hide', 'hold', 'private'] as const).flatMap((list) =>
    (files?.[list] ?? []).flatMap((pattern, index): Doubt[] => {
      const message = fullPathProblem(pattern, root);
      return message ? [{ key: `files.${list}`, at: [index], message }] : [];
    }),
  );
}

export function doubtsOf(layer: Layer, surroundings: Surroundings): Doubt[] {
  return [unknownMethods, fullPaths, unreachableSecrets, overriddenVariables]
    .flatMap((find) => find(layer, surroundings))
    .map((doubt) => ({ ...doubt, message: printable(doubt.message) }));
}

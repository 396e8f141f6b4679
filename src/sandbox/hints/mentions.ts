// Reads the errors that tools print. What it finds is the sandbox's word, and only ever becomes a suggestion.
import { dirname, isAbsolute, join, resolve } from 'node:path';
import type { Failure } from './hint';

export interface Mention {
  /** Absolute, with no `..`. */
  path: string;
  fault: 'missing' | 'read-only';
  writing: boolean;
  /** It was spelt from the project, as `../lib` is. */
  relative: boolean;
}

/** Longer ones are minified code or data. The bound also keeps the patterns quick. */
const MAX_LINE = 1000;
const MISSING =
  /no such file|ENOENT|not found|(not|n't) exist|nonexistent|(cannot|can't|could not|couldn't|unable to) (find|open|cd|resolve|read)|failed to (resolve|read)/i;
/** gVisor looks at a folder's owner first, so there a write to the system is refused in other words. */
const READ_ONLY =
  /read-only file system|EROFS|(create|touch|mkdir)[a-z ]* ['‘]?\/usr\/.*permission denied|EACCES.* mkdir '\/usr\//i;
const WRITING = /(cannot|can't) (create|touch)|\bmkdir\b/i;
/** Such a path counts from the file that imports it. */
const IMPORT = /\b(module|import|resolve)\b|fatal error/i;
const SOURCE_FILE = /[^\s'"(]+\.(?:[cm]?[jt]sx?|vue|svelte|s?css|[ch](?:pp)?|cc)\b/g;
/** In quotes, between two colons as the C library's messages have it, or as one word. */
const PATH =
  /['"‘“`]((?:\.\.|~)?\/[^'"’”`]+)['"’”`]|(?<=: )((?:\.\.|~)?\/[^:'"]+)(?=: )|(?<=^|[\s(=]|file:\/\/)((?:\.\.|~)?\/[^\s:'"`,;()]+)/g;
/** What follows is the file that asked, or the program that did. */
const ASKER = /(imported from|Require stack).*|^\/\S*bin\/\S+:/g;
const LEADING_CD = /^(?:(?:ba)?sh -c ')?cd ([\w./-]+) *(?:&&|;)/;
const CHANGES_FOLDER = /\b(cd|pushd)\s|\s(-C|--prefix|--cwd|--dir|--workspace|--filter)\b/;
/** It moves git alone, so the errors of the line's other programs count from where they did. */
const GIT_MOVES = /\bgit -C(?= )/g;
const GIT_AFTER_MOVING = /^(fatal|error|warning): (?!cannot change to)/;

function linesOf(output: string): string[] {
  return output.split(/[\r\n]+/).filter((line) => line.length <= MAX_LINE);
}

/** The paths that a failure complains of, the last first. */
export function mentionedPaths(failure: Failure, home: string): Mention[] {
  const lines = linesOf(failure.output);
  const others = failure.line.replace(GIT_MOVES, 'git');
  const gitMoves = others !== failure.line;
  const folder = workingFolder({ ...failure, line: others });
  const mentions = lines.flatMap((line, index): Mention[] => {
    const fault = READ_ONLY.test(line) ? 'read-only' : MISSING.test(line) ? 'missing' : undefined;
    if (!fault) return [];
    const writing = fault === 'read-only' || WRITING.test(line);
    return [...line.replace(ASKER, '').matchAll(PATH)].flatMap((match) => {
      const spelt = (match[1] ?? match[2] ?? match[3]!).replace(/^~/, () => home).replace(/(?<=\w)\.$/, '');
      if (isAbsolute(spelt)) return { path: resolve(spelt), fault, writing, relative: false };
      const asker = lines[index + 1] === 'Require stack:' ? (lines[index + 2] ?? '') : line.replace(spelt, '');
      const from = gitMoves && GIT_AFTER_MOVING.test(line) ? undefined : folder;
      const base = IMPORT.test(line) ? importerFolder(asker, from) : from;
      return base === undefined ? [] : { path: resolve(base, spelt), fault, writing, relative: true };
    });
  });
  return mentions.reverse();
}

/** Undefined where the command may have gone elsewhere, since `../x` could then be a file of the project. */
function workingFolder({ line, cwd, output }: Failure): string | undefined {
  const [first = '', folder = '.'] = LEADING_CD.exec(line) ?? [];
  if (CHANGES_FOLDER.test(line.slice(first.length)) || output.includes('Entering directory')) return undefined;
  return /can't cd|cd: .*No such/.test(output) ? cwd : resolve(cwd, folder);
}

function importerFolder(text: string, folder: string | undefined): string | undefined {
  const file = text.match(SOURCE_FILE)?.at(-1);
  if (file === undefined) return undefined;
  return isAbsolute(file) ? dirname(file) : folder && dirname(join(folder, file));
}

const REFUSED = /refused|(failed|unable) to connect|(couldn't|could not|can't) connect/i;
const LOCAL_PORT = /(?:localhost|127\.0\.0\.1|::1\]?)(?:[:/]|["')]*,? (?:on )?port[ =])(\d{1,5})\b/g;

const PIPE = /(?<!\|)\|(?!\|)/;
const FAULT = /^(\w*Error|fatal|error)\b/m;
export const NPX_DOWNLOADS = /was not found and will be installed/;

/** Whether a status of 0 may hide what a hint would explain: a pipeline has only that of its last program. */
export function hidesFailure(line: string, outputOf: () => string): boolean {
  const isPiped = PIPE.test(line);
  if (!isPiped && !/\bnpx /.test(line)) return false;
  const output = linesOf(outputOf()).join('\n');
  return [NPX_DOWNLOADS, ...(isPiped ? [MISSING, READ_ONLY, REFUSED, FAULT] : [])].some((words) => words.test(output));
}

/** For a guest that cannot see connections: the ports of localhost that a refusal names, or else its command. */
export function refusedPorts({ output, line }: Failure): number[] {
  const refusals = linesOf(output).filter((each) => REFUSED.test(each));
  const portsIn = (text: string): number[] => [...text.matchAll(LOCAL_PORT)].map(([, port]) => Number(port));
  const named = refusals.flatMap(portsIn);
  return [...new Set(named.length > 0 || refusals.length === 0 ? named : portsIn(line))];
}

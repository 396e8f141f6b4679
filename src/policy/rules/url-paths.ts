const MAX_PATH = 8192;
const MAX_DECODINGS = 4;
const ESCAPE = /%([0-9a-f]{2})/gi;

const decodeEscape = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));

/** The most that a server might read into a path: decoded again and again, `\` as `/`, no `;parameters`, no `//`. */
function loosestReading(path: string): string | undefined {
  let reading = path;
  for (let round = 0; /%[0-9a-f]{2}/i.test(reading); round++) {
    if (round === MAX_DECODINGS) return undefined;
    reading = reading.replace(ESCAPE, decodeEscape);
  }
  return reading
    .replaceAll('\\', '/')
    .replace(/;[^/]*/g, '')
    .replace(/\/{2,}/g, '/');
}

/**
 * A request's path without its query, with escapes in one spelling. Undefined when servers could disagree about where it
 * leads: a `.` or `..` segment in any encoding, a control character, a fragment.
 */
export function canonicalPath(target: string): string | undefined {
  const path = target.split('?', 1)[0] ?? '';
  if (path.length > MAX_PATH || !/^\/[\x21-\x7e]*$/.test(path) || path.includes('#')) return undefined;
  const loosest = loosestReading(path);
  // %C0 and %C1 start overlong UTF-8, and %uXXXX is an old escape. Both have been used to spell dots and slashes.
  if (loosest === undefined || /[^\x20-\x7e\x80-\xbf\xc2-\xff]|%[uU][\da-fA-F]{4}|\/\.{1,2} *(?:\/|$)/.test(loosest)) {
    return undefined;
  }
  return path.replace(ESCAPE, (escape, hex: string) => {
    const character = decodeEscape(escape, hex);
    return /[\w.~-]/.test(character) ? character : escape.toUpperCase();
  });
}

/** Tracks every position at once, because a regular expression would let a hostile pattern or path backtrack for ever. */
function globMatches(pattern: string, path: string): boolean {
  if (!pattern.includes('*')) return pattern === path;
  if (pattern.endsWith('/**') && globMatches(pattern.slice(0, -3), path)) return true;
  let reached = [0];
  for (const piece of pattern.split(/(\*+)/)) {
    if (!piece.startsWith('*')) {
      reached = reached.filter((at) => path.startsWith(piece, at)).map((at) => at + piece.length);
      continue;
    }
    const next: number[] = [];
    for (const start of reached) {
      if (start <= (next.at(-1) ?? -1)) continue;
      const slash = piece === '*' ? path.indexOf('/', start) : -1;
      for (let at = start; at <= (slash < 0 ? path.length : slash); at++) next.push(at);
    }
    reached = next;
  }
  return reached.at(-1) === path.length;
}

const loosely = (path: string): string => loosestReading(path) ?? path;

/** For allow rules: however a server reads the canonical `path`, it is inside the pattern. */
export function pathSurelyMatches(pattern: string, path: string): boolean {
  return globMatches(pattern, path) && globMatches(loosely(pattern), loosely(path));
}

/** For deny rules: some server would read the canonical `path` as inside the pattern. */
export function pathMayMatch(pattern: string, path: string): boolean {
  const folded = (text: string): string => loosely(text).toLowerCase().replace(/\/$/, '');
  return globMatches(pattern, path) || globMatches(folded(pattern), folded(path));
}

/** Whether every path of `inner` is one of `outer`. It says no when that is not plain to see. */
export function pathCovers(outer: string, inner: string): boolean {
  if (outer === inner) return true;
  const folder = outer.endsWith('/**') ? outer.slice(0, -2) : undefined;
  return folder !== undefined && !folder.includes('*') && inner.startsWith(folder);
}

import { dirname, isAbsolute } from 'node:path';
import { isWithin, namesOf, userHome, type Environment, type WorkspacePaths } from '../../base/paths';
import { createClassifier } from '../../files/rules/patterns';

const MAX_PATH = 200;
/** Nothing that a terminal, a shell or a notification would show as something else. */
const PLAIN = /^(\/[\p{L}\p{N}_.@+-]+( [\p{L}\p{N}_.@+-]+)*)+$/u;
const INVISIBLE = /\p{Default_Ignorable_Code_Point}/u;
const SECRET_NAME =
  /secret|credential|passw|private|(^|[^a-z])(token|key|keyring|keychain|cert|vault|ssh|ssl|gnupg|pki)s?($|[^a-z])/i;
/** Where programs keep their settings and logins, apart from folders that start with a dot. */
const SETTINGS_IN_HOME = ['Library', 'AppData', 'snap'];
/** Anyone's whole home folder or those folders in it, on WSL's drives too. */
const ANY_HOME = new RegExp(
  `^(/mnt/[a-z]$|(/mnt/[a-z])?/(home|Users)(/[^/]+)?($|/(${SETTINGS_IN_HOME.join('|')})(/|$)))`,
  'i',
);
const SETTINGS = ['/etc', '/root', '/run', '/proc', '/var/lib', '/var/run'];
/** Variables that move such a folder or file. */
const MOVED =
  /^(XDG_(CONFIG|DATA|STATE)_HOME|GNUPGHOME|KUBECONFIG|PASSWORD_STORE_DIR|(CODEX|CARGO|GEMINI_CLI)_HOME|AWS_\w+_FILE|\w+_CONFIG(_DIR)?|\w+_CREDENTIALS)$/;

/**
 * Whether no hint may name this path: it may be, hold or lie in a place of credentials, or it cannot be shown as it is.
 * It goes by the spelling alone, so the answer says nothing about what exists.
 */
export function isOffLimits(path: string, paths: WorkspacePaths, env: Environment): boolean {
  if (path.length > MAX_PATH || !PLAIN.test(path) || INVISIBLE.test(path)) return true;
  const homes = namesOf(userHome(env));
  const moved = Object.entries(env).flatMap(([name, value = '']) => (MOVED.test(name) ? value.split(':') : []));
  const kept = [
    ...[paths.home, dirname(paths.socket)].flatMap(namesOf),
    ...homes.flatMap((home) => SETTINGS_IN_HOME.map((name) => `${home}/${name}`)),
    ...SETTINGS.filter((folder) => ![paths.root, ...homes].some((own) => isWithin(folder, own))),
    ...moved.filter((each) => isAbsolute(each)),
  ];
  // A Mac's disk ignores case.
  const overlaps = (a: string, b: string): boolean => isWithin(a, b) || isWithin(b, a);
  if (kept.some((folder) => overlaps(folder.toLowerCase(), path.toLowerCase())) || ANY_HOME.test(path)) return true;
  // The names above the project are the user's own choice.
  const steps = path.split('/');
  const rootSteps = paths.root.split('/');
  const own = steps.findIndex((step, index) => step !== rootSteps[index]);
  const rest = steps.slice(own);
  return (
    own < 0 ||
    rest.some((step) => step.startsWith('.') || SECRET_NAME.test(step)) ||
    createClassifier().hidden(rest.join('/')) !== undefined
  );
}

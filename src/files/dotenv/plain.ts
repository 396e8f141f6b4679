// The values that plainly are not secrets. docs/dotenv.md states this list.
import type { Assignment } from './lines';

const SWITCH = /^(|[01]|true|false|yes|no|on|off|enabled|disabled|none)$/i;
const MODE = /^(dev|development|prod|production|test|testing|staging|local|trace|debug|info|warn|warning|error)$/i;
const NUMBER = /^\d{1,5}(ms|[smhd])?$/;
const LOOPBACK = /^(localhost|127\.0\.0\.1|0\.0\.0\.0)(:\d{1,5})?$/;
/** No user, password, query or fragment fits. */
const BARE_URL = /^[a-z][a-z\d+]{1,19}:\/\/([\w.-]*)(?::\d{1,5})?(\/[\w./-]*)?$/;
/** A webhook's or a tunnel's secret is part of its path or its name, and is no word. */
const WORD = /^([a-z]{0,15}\d{0,2}|\d{3})$/;
const REFERENCE = /\$\{(\w+)\}/g;
const SECRET_NAME = /pass|pwd|secret|token|key|cred|hook|private|(^|_)(pw|pin|otp|code|cvv|cvc|salt|seed)(_|$)/i;

/** `names` are those of the same file, which `${NAME}` may refer to. */
export function isPlain({ name, value, comment }: Assignment, names: ReadonlySet<string>): boolean {
  // Some programs take a `#` with no space before it for part of the value.
  if (comment.startsWith('#') && value !== '') return false;
  const text = value.replace(REFERENCE, (whole, other: string) => (names.has(other) ? '1' : whole));
  if (SWITCH.test(text) || (/(^|_)port$/i.test(name) && NUMBER.test(text))) return true;
  if (SECRET_NAME.test(name)) return false;
  return MODE.test(text) || NUMBER.test(text) || LOOPBACK.test(text) || isBareUrl(text);
}

function isBareUrl(text: string): boolean {
  const [url, host, path = ''] = BARE_URL.exec(text) ?? [];
  return url !== undefined && `${host}${path}`.split(/[._/-]/).every((word) => WORD.test(word));
}

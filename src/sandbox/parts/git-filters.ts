// Git stores a file unfiltered when a filter that is not `required` fails, and inside one fails more often: its program
// or its key may be outside. So there every filter is required, and runs through a script that says what went wrong.
import type { Config, Setting } from '../../files/git/config';

const COMMAND = /^filter\.(.+)\.(clean|smudge|process)$/s;
/** A password in a URL, an option or a variable that gives one, or a long word that looks random. */
const CREDENTIAL =
  /:\/\/[^/\s]*@|\bpass:|(^|\s)-(k|-?[\w-]*(pass|token|secret|key)[\w-]*)[\s=]|(^|\s)\w*(pass|token|secret|key)\w*=|(?=[a-z]*\d)[a-z\d]{20}/i;

/**
 * Called as `STEP NAME [PATH]`. It looks the command up itself, since each repository may have its own. The index has
 * the cleaned form of a file that is unchanged since it was added, so `git status` works even where a filter cannot.
 */
export const FILTER_SCRIPT = String.raw`step=$1 name=$2 path=$3
if ! line=$(unset GIT_CONFIG_PARAMETERS; git config "filter.$name.$step") || [ -z "$line" ]; then exec cat; fi

quoted=\'$(printf %s "$path" | sed "s/'/'\\\\''/g")\'
command=
while [ "$step" != process ]; do
  case $line in *%*) ;; *) break ;; esac
  command=$command@{line%%\%*} line=@{line#*\%}
  case $line in
    f*) command=$command$quoted line=@{line#f} ;;
    *) command=$command% line=@{line#\%} ;;
  esac
done
command=$command$line

unchanged() {
  added=$(git --literal-pathspecs ls-files --debug -- "$path" | sed -n 's/^  mtime: //p')
  now=$(stat -c '%Y %y' -- "$path" 2>/dev/null | sed -n 's/ .*\.\([0-9]*\).*/:\1/p')
  [ -n "$added" ] && [ -n "$now" ] && [ "@{added%%:*}" = "@{now%%:*}" ] || return
  apart=$((1@{now#*:} - 1000000000 - @{added#*:}))
  [ "@{apart#-}" -lt 2000 ]
}

if [ "$step" = clean ] && unchanged && scratch=$(mktemp -d); then
  trap 'rm -rf "$scratch"' EXIT
  cat >"$scratch/in" || exit
  sh -c "$command" <"$scratch/in" >"$scratch/out" 2>"$scratch/errors" && { cat "$scratch/out"; exit; }
  cmp -s "$scratch/in" "./$path" && { git cat-file blob ":0:$path"; exit; }
  cat "$scratch/errors" >&2
else
  sh -c "$command" && exit
fi
printf '%s\n' >&2 \
  "bulkhead: Git's filter \"$name\" failed in the sandbox, so git stops rather than take @{path:-a file} unfiltered." \
  "The filter may need a program or a key that stays outside. Run this git command outside the sandbox."
exit 1
`.replaceAll('@{', '${');

export interface Filters {
  /** The user's own filters. A repository's go in with its configuration. */
  carried: Config;
  /** What must overrule a repository's configuration. */
  overrides: Config;
}

export function isUsers({ scope }: Setting): boolean {
  return scope === 'system' || scope === 'global';
}

/** Git LFS checks its own settings, makes itself required, and says what it lacks. */
export function isLfsFilter({ key, value }: Setting): boolean {
  return key.startsWith('filter.lfs.') && /^(true|false|git-lfs [\w %-]+)$/.test(value);
}

export function filterCommands(settings: Setting[]): Setting[] {
  return settings.filter((each) => COMMAND.test(each.key) && each.value !== '' && !isLfsFilter(each));
}

/** A command may hold a secret, so one of the user's goes in only if `attributes`, the project's, name its filter. */
export function filtersFor(settings: Setting[], attributes: string, script: string): Filters {
  const named = new Set(attributes.match(/(?<=\sfilter=)\S+/g));
  const filters: Filters = { carried: new Map(), overrides: new Map() };
  for (const setting of filterCommands(settings)) {
    const { key, value } = setting;
    const [, name, step] = COMMAND.exec(key) as unknown as [string, string, string];
    if (isUsers(setting)) {
      const obstacle = CREDENTIAL.test(value)
        ? 'it may hold a secret. If it does not, set it in the repository with git config'
        : !named.has(name) && 'no attributes named it when this command began';
      const refusal = `echo ${quoted(`bulkhead: The command of this filter stays outside, since ${obstacle}.`)} >&2; false`;
      filters.carried.set(key, [obstacle ? refusal : value]);
    }
    const call = (each: string): string[] => [`sh ${script} ${each} ${quoted(name).replaceAll('%', '%%')} %f`];
    if (step === 'process') filters.overrides.set(key, [`sh ${script} process ${quoted(name)}`]);
    // A required filter must have both.
    for (const each of ['clean', 'smudge']) filters.overrides.set(`filter.${name}.${each}`, call(each));
    filters.overrides.set(`filter.${name}.required`, ['true']);
  }
  return filters;
}

function quoted(text: string): string {
  return `'${text.replaceAll("'", String.raw`'\''`)}'`;
}

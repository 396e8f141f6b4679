#!/usr/bin/env bash
# npm start -- COMMAND   builds Bulkhead and runs COMMAND in a sandbox on the process tier
# npm start              opens an editor with the extension loaded
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
folder=${INIT_CWD:-$PWD}
cache=${BULKHEAD_DEV_CACHE:-$HOME/.cache/bulkhead-dev}
cd "$root"

# Set-up and build report on stderr, so that stdout is the command's alone.
run_command() {
  bash scripts/setup.sh run >&2 </dev/null
  npm run --silent build >&2 </dev/null
  cd "$folder"
  # A single argument such as "npm ci && npm test" is a line for the shell.
  if [[ $# -eq 1 && $1 == *[[:space:]]* && ! -f $1 ]]; then set -- sh -c "$1"; fi
  exec node "$root/dist/cli.js" run --tier process -- "$@"
}

# In a remote window, `code` only forwards files to the editor, and cannot load an extension.
has_desktop_code() {
  local program
  program=$(command -v code) || return 1
  [[ $program != */remote-cli/* && -z ${WSL_DISTRO_NAME:-} ]] || return 1
  [[ $OSTYPE == darwin* || -n ${DISPLAY:-}${WAYLAND_DISPLAY:-} ]]
}

open_desktop() {
  bash scripts/setup.sh run
  npm run --silent build
  exec code --new-window --extensionDevelopmentPath="$root" "$folder"
}

open_code_server() {
  bash scripts/setup.sh editor
  npm run --silent build
  npm run --silent package
  local prefix=${BULKHEAD_CODE_SERVER:-$cache/code-server}
  local address=127.0.0.1:${BULKHEAD_EDITOR_PORT:-8484} password
  password=$(node -p 'crypto.randomBytes(16).toString("hex")')
  # Any user of this machine can reach loopback, and an editor is a shell.
  # The state is outside the project, where a sandboxed command could read the password.
  local state=$cache/editor
  (umask 077 && mkdir -p "$state" && printf 'auth: password\npassword: "%s"\n' "$password" >"$state/config.yaml")
  local server=(
    env -u PORT -u PASSWORD -u HASHED_PASSWORD -u CODE_SERVER_HOST -u VSCODE_IPC_HOOK_CLI
    "$prefix/bin/node" "$prefix/share/code-server/out/node/entry.js"
    --config "$state/config.yaml" --user-data-dir "$state/data" --extensions-dir "$state/extensions"
  )
  "${server[@]}" --install-extension out/bulkhead.vsix --force
  printf '\nOpen http://%s/ and sign in with the password %s\nCtrl-C ends the editor.\n\n' "$address" "$password"
  # The proxy would serve a sandbox's pages on the editor's own origin. The extension opens them at another name.
  exec "${server[@]}" --bind-addr "$address" --disable-telemetry --disable-update-check --disable-proxy "$folder"
}

if [[ $# -gt 0 ]]; then
  run_command "$@"
elif has_desktop_code; then
  open_desktop
else
  open_code_server
fi

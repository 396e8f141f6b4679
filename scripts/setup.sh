#!/usr/bin/env bash
# Installs what is missing for one job, and asks before it uses sudo.
#   run      build Bulkhead and run the process tier
#   editor   the same, and code-server
#   test     everything that `npm test` needs
#   bench    the same, sandbox-runtime to compare with, and the programs of a cluster
#   everyday what `npm test` needs, and the tools of `npm run test:everyday`
#   kubernetes what `npm test` needs, and the programs of a cluster
#   emulators what `npm run test:modern` and `npm run test:arm64` need
set -euo pipefail

job=${1:-run}
cd "$(dirname "${BASH_SOURCE[0]}")/.."
cache=${BULKHEAD_DEV_CACHE:-$HOME/.cache/bulkhead-dev}
export PATH=$cache/go/bin:$PATH:/usr/sbin:/sbin:/usr/local/go/bin

# Each row is a program or a file, and the Debian or Ubuntu package that brings it.
RUN_NEEDS=(bwrap:bubblewrap git:git)
TEST_NEEDS=(
  dockerd:docker.io docker:docker.io ip:iproute2 setpriv:util-linux tmux:tmux vi:vim-tiny socat:socat
  /usr/share/doc/busybox-static:busybox-static sshd:openssh-server ssh:openssh-client mke2fs:e2fsprogs
  pgrep:procps curl:curl wget:wget gcc:gcc make:make /usr/include/stdio.h:libc6-dev gdb:gdb strace:strace unzip:unzip
  git-lfs:git-lfs git-crypt:git-crypt mmdebstrap:mmdebstrap /usr/share/keyrings/debian-archive-keyring.gpg:debian-archive-keyring
  redis-cli:redis-tools sqlite3:sqlite3 lsof:lsof /usr/share/doc/python3-plyvel:python3-plyvel /usr/share/doc/python3-lmdb:python3-lmdb
  javac:default-jdk-headless /usr/bin/python3:python3 /usr/share/doc/python3-venv:python3-venv /usr/bin/pip3:python3-pip
  chromium:chromium /usr/share/fonts/truetype/dejavu:fonts-dejavu-core
)
! grep -qsx ID=debian /etc/os-release || TEST_NEEDS+=(chromium-headless-shell:chromium-headless-shell)
BENCH_NEEDS=(rg:ripgrep)
EVERYDAY_NEEDS=(certutil:libnss3-tools psql:postgresql-client /usr/share/doc/postgresql:postgresql)
KUBERNETES_NEEDS=(containerd:containerd /usr/lib/cni/bridge:containernetworking-plugins openssl:openssl)
EMULATOR_NEEDS=(qemu-system-x86_64:qemu-system-x86 qemu-system-aarch64:qemu-system-arm depmod:kmod)
CODE_SERVER_NEEDS=(g++:g++ make:make python3:python3 rg:ripgrep)
CODE_SERVER_VERSION=4.114.0

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

have() { if [[ $1 == /* ]]; then [ -e "$1" ]; else command -v "$1" >/dev/null; fi; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Takes what is about to be done.
ask_for_root() {
  [ "$(id -u)" = 0 ] || [ -n "${CI:-}" ] && return
  local answer=
  { read -r -p "$1 This needs sudo. Go on? [y/N] " answer </dev/tty; } 2>/dev/tty || true
  [[ $answer == [yY]* ]] || fail "$1 Do that yourself, or answer yes in a terminal, and run this again."
}

apt_install() {
  as_root apt-get update -qq || echo 'Some package lists could not be updated.' >&2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
}

install_packages() {
  local missing=() row
  for row in "$@"; do have "${row%:*}" || missing+=("${row##*:}"); done
  [ ${#missing[@]} = 0 ] && return
  have apt-get || fail "Install these with your package manager, and run this again: ${missing[*]}"
  ask_for_root "Install ${missing[*]}."
  apt_install "${missing[@]}"
}

# Debian 12's own runsc and Go are too old, so there they come from its backports, at the mirror already in use.
install_recent() {
  have apt-get || fail "Install $1 with your package manager, and run this again."
  ask_for_root "Install $1 (on Debian 12, from its backports)."
  if ! grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then
    apt_install "$1"
    return
  fi
  if ! grep -rqs bookworm-backports /etc/apt/sources.list /etc/apt/sources.list.d; then
    local mirror
    mirror=$(apt-get indextargets --no-release-info --format '$(RELEASE) $(REPO_URI)' | awk '$1 == "bookworm" && !seen++ { print $2 }')
    echo "deb $mirror bookworm-backports main" | as_root tee /etc/apt/sources.list.d/bookworm-backports.list >/dev/null
  fi
  apt_install -t bookworm-backports "$1"
}

conda_install() {
  local tool
  tool=$(command -v micromamba || command -v mamba || command -v conda) || return 1
  "$tool" create -y -q -p "$cache/$1" --override-channels -c conda-forge "${@:2}"
}

# From 1.21 on, Go can fetch the toolchain that go.mod asks for.
go_is_recent() { have go && [ "$(go env GOVERSION | sed -E 's/^go1\.([0-9]+).*/\1/')" -ge 21 ]; }

install_go() {
  go_is_recent && return
  conda_install go 'go-nocgo>=1.26' && return
  if have brew; then brew install go && return; fi
  install_recent golang-go
  hash -r
  go_is_recent || fail "This system's Go is too old. Install Go 1.26 or later, and run this again."
}

install_code_server() {
  [ -e "${BULKHEAD_CODE_SERVER:-$cache/code-server}/share/code-server" ] && return
  conda_install code-server "code-server=$CODE_SERVER_VERSION" || install_code_server_from_npm
}

# Its makers' own package, laid out as conda-forge's is. Its install script is not run: that insists on Node 22 and
# downloads ripgrep, and of the modules that it compiles only these two have no build to hand.
install_code_server_from_npm() {
  [ "$(uname)" != Linux ] || install_packages "${CODE_SERVER_NEEDS[@]}"
  local stage=$cache/code-server.new node folder
  local package=$stage/share/code-server
  node=$(node -p 'fs.realpathSync(process.execPath)')
  echo "Installing code-server $CODE_SERVER_VERSION from npm, which takes a minute or two."
  rm -rf "$stage"
  mkdir -p "$package" "$stage/bin"
  tar -xzf "$stage/$(cd "$stage" && npm pack --silent "code-server@$CODE_SERVER_VERSION")" -C "$package" --strip-components 1
  rm "$stage"/*.tgz
  for folder in . lib/vscode lib/vscode/extensions; do
    (cd "$package/$folder" && npm install --omit dev --ignore-scripts --no-audit --no-fund --loglevel error)
  done
  (
    cd "$package/lib/vscode"
    # Most builds of Node come with their headers, which spares node-gyp a download.
    [ ! -e "${node%/bin/*}/include/node/node.h" ] || export npm_config_nodedir=${node%/bin/*}
    npm rebuild --loglevel error @vscode/spdlog @vscode/native-watchdog
    mkdir -p node_modules/@vscode/ripgrep/bin
    ! have rg || ln -s "$(command -v rg)" node_modules/@vscode/ripgrep/bin/rg
  )
  # The compiled modules fit this Node alone.
  cp "$node" "$stage/bin/own-node"
  # VS Code needs the global WebSocket, which Node 20 has only behind this flag. Its child processes inherit it.
  printf '#!/bin/sh\nexec "${0%%/*}/own-node" --experimental-websocket "$@"\n' >"$stage/bin/node"
  chmod +x "$stage/bin/node"
  rm -rf "$cache/code-server"
  mv "$stage" "$cache/code-server"
}

# Debian 12 has only the first Compose, which is in Python. The tests that need the second are skipped without it.
install_compose() {
  [ -e "$cache/compose/bin/docker-compose" ] || conda_install compose docker-compose || true
}

install_kubernetes() {
  [ -e "$cache/kubernetes/bin/kubelet" ] || conda_install kubernetes kubernetes-{server,node,client}=1.34.3 etcd
}

# The Nodes that VS Code ships. The tests that need them are skipped without them.
install_nodes() {
  local major
  for major in 22 24; do [ -e "$cache/node-$major/bin/node" ] || conda_install "node-$major" "nodejs=$major" || true; done
}

install_testcontainers() {
  [ -e "$cache/testcontainers/node_modules/testcontainers" ] ||
    npm install --prefix "$cache/testcontainers" --ignore-scripts --no-audit --no-fund testcontainers@11.7.2
}

install_npm_packages() {
  [ node_modules/.package-lock.json -nt package-lock.json ] || npm ci --ignore-scripts --no-audit --no-fund
}

# An image with apt, and real packages for a mock archive to serve to it.
build_debian() {
  [ -e "$cache/debian.tar" ] && [ -e "$cache/debian-packages" ] && return
  ask_for_root 'Build a small Debian image for the tests.'
  local stage=$cache/debian.new
  as_root rm -rf "$stage" "$cache/debian-packages"
  mkdir -p "$stage/packages"
  # shellcheck disable=SC2016
  as_root mmdebstrap --quiet --variant=apt --format=tar \
    --customize-hook='APT_CONFIG=$MMDEBSTRAP_APT_CONFIG apt-get install -qq --download-only --no-install-recommends sl' \
    --customize-hook="cp \"\$1\"/var/cache/apt/archives/*.deb '$stage/packages'" bookworm "$stage/debian.tar"
  mv -f "$stage/debian.tar" "$cache/debian.tar"
  mv "$stage/packages" "$cache/debian-packages"
  rmdir "$stage"
}

install_srt() {
  [ -e "$cache/srt/node_modules/.bin/srt" ] && return
  mkdir -p "$cache/srt"
  npm install --prefix "$cache/srt" --ignore-scripts --no-audit --no-fund @anthropic-ai/sandbox-runtime@0.0.78
}

install_everyday_tools() {
  local tools=$cache/everyday
  [ -e "$tools/pnpm/bin/pnpm" ] || npm install -g --prefix "$tools/pnpm" --ignore-scripts --no-audit --no-fund pnpm@9.15.4
  [ -e "$tools/uv/bin/uv" ] || python3 -m pip install -q --no-deps --target "$tools/uv" uv==0.8.22
  cargo clippy --version >/dev/null 2>&1 || install_packages cargo:cargo cargo-clippy:rust-clippy rustfmt:rustfmt
}

node -e 'const [major, minor] = process.versions.node.split(".").map(Number); process.exit(major * 100 + minor < 2019 ? 1 : 0)' ||
  fail 'Building Bulkhead needs Node 20.19 or later.'

case $job in
  run | editor) [ "$(uname)" != Linux ] || install_packages "${RUN_NEEDS[@]}" ;;
  test) install_packages "${RUN_NEEDS[@]}" "${TEST_NEEDS[@]}" ;;
  bench) install_packages "${RUN_NEEDS[@]}" "${TEST_NEEDS[@]}" "${BENCH_NEEDS[@]}" "${KUBERNETES_NEEDS[@]}" ;;
  everyday) install_packages "${RUN_NEEDS[@]}" "${TEST_NEEDS[@]}" "${EVERYDAY_NEEDS[@]}" ;;
  kubernetes) install_packages "${RUN_NEEDS[@]}" "${TEST_NEEDS[@]}" "${KUBERNETES_NEEDS[@]}" ;;
  emulators) install_packages "${RUN_NEEDS[@]}" "${TEST_NEEDS[@]}" "${EMULATOR_NEEDS[@]}" ;;
  *) fail 'Usage: setup.sh run | editor | test | bench | kubernetes | everyday | emulators' ;;
esac
install_go
install_npm_packages
[ "$job" != emulators ] || exit 0
[ "$job" = run ] || [ "$job" = everyday ] || install_code_server
[ "$job" = run ] || [ "$job" = editor ] || have runsc || install_recent runsc
[ "$job" != test ] || build_debian
[ "$job" != test ] || install_compose
[ "$job" != test ] || install_testcontainers
[ "$job" != test ] || install_nodes
[ "$job" != kubernetes ] || install_kubernetes ||
  fail 'The programs of a cluster come from conda-forge. Install micromamba, and run this again.'
# Without them, that one benchmark says that it was not run.
[ "$job" != bench ] || install_kubernetes || true
[ "$job" != bench ] || install_srt
[ "$job" != everyday ] || install_everyday_tools

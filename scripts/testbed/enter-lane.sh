#!/usr/bin/env bash
# Runs a command in a closed network. Called within new network and mount namespaces, as root.
# Usage: enter-lane.sh SCRATCH_FOLDER UID GID COMMAND...
set -euo pipefail
scratch=$1 uid=$2 gid=$3
shift 3

# There is no route out. Tests may listen on any address of these two ranges, and none of them shows as the
# machine's own, so the gateway takes them for other hosts.
ip link set lo up
ip route add local 203.0.113.0/24 dev lo
ip route add local 10.99.0.0/24 dev lo
echo 0 >/proc/sys/net/ipv4/ip_unprivileged_port_start

cover() { mount --bind "$scratch/$1" "/etc/$1"; }
printf 'nameserver 203.0.113.53\noptions timeout:30 attempts:1\n' >"$scratch/resolv.conf" && cover resolv.conf
printf '127.0.0.1 localhost %s\n::1 localhost\n' "$(uname -n)" >"$scratch/hosts" && cover hosts
[ "$uid" = 0 ] && exec "$@"

# The checkout may lie in a folder that this user cannot enter.
mkdir "$scratch/checkout" "$scratch/home"
chown "$uid:$gid" "$scratch/home"
mount --bind "$PWD" "$scratch/checkout"
cd "$scratch/checkout"
cache=${BULKHEAD_DEV_CACHE:-$HOME/.cache/bulkhead-dev}
if [ -d "$cache" ]; then
  mkdir "$scratch/cache"
  mount --bind "$cache" "$scratch/cache"
  export BULKHEAD_DEV_CACHE=$scratch/cache
fi
if ! getent passwd "$uid" >/dev/null; then
  { cat /etc/passwd; echo "ordinary:x:$uid:$gid::$scratch/home:/bin/bash"; } >"$scratch/passwd" && cover passwd
  { cat /etc/group; echo "ordinary:x:$gid:"; } >"$scratch/group" && cover group
  unset PYENV_ROOT
fi
name=$(id -nu "$uid")
exec setpriv --reuid "$uid" --regid "$gid" --clear-groups env HOME="$scratch/home" USER="$name" LOGNAME="$name" "$@"

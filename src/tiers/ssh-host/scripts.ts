import type { Script } from './link';

// Each runs under `sh -eu` in Bulkhead's folder on the host, with an empty $WORK folder that the helper clears. What a
// script makes is moved into place whole, so one that is cut short, or runs twice at once, leaves nothing half made.

/** `keep FOLDER` moves $WORK/out there, unless it is there already, and prints the name. */
const KEEP = `
keep() {
  mkdir -p "$(dirname "$1")"
  sync "$WORK"/out/*
  mv -T "$WORK/out" "$1" 2>/dev/null || test -d "$1"
  echo "$1"
}
digest() { cat "$@" | sha256sum | cut -c1-16; }
mkdir "$WORK/out"`;

/** `fetch URL SHA256 FILE` */
const FETCH = `
fetch() {
  if command -v curl >/dev/null; then curl -fsSL --retry 2 -o "$3" -- "$1"; else wget -nv -O "$3" -- "$1"; fi
  sha256sum < "$3" | grep -q "^$2 " || { echo "the download's checksum is not $2" >&2; exit 1; }
}`;

/**
 * Takes a path, or a URL, its checksum and the suffix of the programs in it. Prints the version, the folder, and then
 * "dynamic" if the program names a loader, or "jailer" if it has one.
 */
export const INSTALL_FIRECRACKER: Script = {
  step: 'install Firecracker',
  fix: 'Put a Firecracker release on the host, and name its program with `--firecracker PATH`.',
  text: `${KEEP}${FETCH}
if [ $# -eq 3 ]; then
  fetch "$1" "$2" "$WORK/release.tgz"
  tar -xzf "$WORK/release.tgz" -C "$WORK" --strip-components=1 --no-same-owner
  set -- "$WORK/firecracker-$3"
fi
cp -- "$1" "$WORK/out/firecracker"
chmod 755 "$WORK/out/firecracker"
"$WORK/out/firecracker" --version > "$WORK/version"
version=$(sed -n 's/^Firecracker v//p' "$WORK/version")
test -n "$version" || { echo "$1 is not Firecracker" >&2; exit 1; }
echo "$version"
jailer=$(dirname -- "$1")/$(basename -- "$1" | sed s/firecracker/jailer/)
if [ "$("$jailer" --version 2>/dev/null | sed -n 's/^Jailer v//p')" = "$version" ]; then cp -- "$jailer" "$WORK/out/jailer"; fi
folder=firecracker/$(digest "$WORK"/out/*)
keep "$folder"
if head -c 4096 "$folder/firecracker" | grep -Eaq '/ld-(linux|musl)'; then echo dynamic
elif [ -x "$folder/jailer" ]; then echo jailer; fi`,
};

/** Takes a path, or a URL and its checksum. Prints the folder. */
export const INSTALL_GIVEN_KERNEL: Script = {
  step: 'install the guest kernel',
  fix: 'Name a vmlinux or vmlinuz that has virtio-mmio, virtio-blk, vsock, ext4 and overlayfs built in.',
  text: `${KEEP}${FETCH}
if [ $# -eq 2 ]; then fetch "$1" "$2" "$WORK/kernel"; set -- "$WORK/kernel"; fi
"$HELPER" vm unpack-kernel "$1" > "$WORK/out/vmlinux"
folder=kernels/$(digest "$WORK/out/vmlinux")
mkdir "$WORK/out/modules"
keep "$folder"`,
};

/** Takes the modules that the guest needs. Prints the folder. */
export const INSTALL_OWN_KERNEL: Script = {
  step: "take the distribution's kernel for the guest",
  fix: 'Make /boot/vmlinuz-* readable and install kmod, or name a kernel with `--kernel`.',
  text: `${KEEP}
release=$(uname -r)
image=/boot/vmlinuz-$release
[ -r "$image" ] || [ ! -r "/lib/modules/$release/vmlinuz" ] || image=/lib/modules/$release/vmlinuz
# Ubuntu lets only root read it. Anyone may download the package, which apt checks against the archive's signature.
if [ ! -r "$image" ] && command -v apt-get >/dev/null; then
  (cd "$WORK" && apt-get download "linux-image-$release" >&2 && dpkg-deb -x ./*.deb package)
  image=$WORK/package/boot/vmlinuz-$release
fi
"$HELPER" vm unpack-kernel "$image" > "$WORK/out/vmlinux"
mkdir "$WORK/out/modules"
modprobe --all --ignore-install --show-depends "$@" > "$WORK/modules"
number=100
for module in $(awk '$1 == "insmod" && !seen[$2]++ { print $2 }' "$WORK/modules"); do
  case $module in *.xz) unpack="xz -dc" ;; *.zst) unpack="zstd -dc" ;; *.gz) unpack="gzip -dc" ;; *) unpack=cat ;; esac
  number=$((number + 1))
  $unpack "$module" > "$WORK/out/modules/$number-$(basename "$module" | cut -d. -f1)"
done
keep "kernels/$({ cat "$WORK/out/vmlinux"; ls "$WORK/out/modules"; } | digest)"`,
};

/**
 * Takes the folder to make, or a parent and a slash to name it by content. `source` writes a tar archive to its output,
 * from the other arguments. Prints the folder.
 */
function conversion(step: string, fix: string, source: string): Script {
  return {
    step,
    fix,
    text: `${KEEP}
folder=$1
shift
mkdir "$WORK/tree"
{ (${source}); touch "$WORK/whole"; } |
  { tar -x -i -C "$WORK/tree" --no-same-owner --no-same-permissions --anchored --exclude='dev/*' --exclude='./dev/*' -f -; }
test -e "$WORK/whole"
chmod -R u+rwX "$WORK/tree"
files=$(find "$WORK/tree" | wc -l)
kilobytes=$(du -sk --apparent-size "$WORK/tree" | cut -f1)
# In a user namespace the files seem to be root's, as programs in the image expect.
as_root=
if unshare -r true 2>/dev/null; then as_root="unshare -r"; fi
$as_root mke2fs -q -t ext4 -b 4096 -m 0 -O ^has_journal -N $((files + 1024)) -d "$WORK/tree" \\
  "$WORK/out/root.img" $((kilobytes * 11 / 10 + files * 5 + 16384))k >&2
case $folder in */) folder=$folder$(head -c 4096 "$WORK/out/root.img" | digest) ;; esac
keep "$folder"`,
  };
}

const OTHER_ROOT = 'Name another source with `--image` or `--root`.';

export const CONVERT_UPLOAD = conversion('convert the image', 'Check the image, and try again.', 'cat');

/** Takes the engine and the image's id. Nothing of the image runs. */
export const CONVERT_FROM_ENGINE = conversion(
  'convert the image',
  'Check the image, and try again.',
  `container=$("$1" create --network none --entrypoint /none -- "$2")
  trap '"$1" rm -v "$container" >/dev/null' EXIT
  "$1" export "$container"`,
);

export const CONVERT_ARCHIVE = conversion(
  'convert the archive',
  'Name a tar archive of a root folder, or an ext4 image, on the host.',
  'case $1 in *.xz) xz -dc -- "$1" ;; *.zst) zstd -dc -- "$1" ;; *) gzip -dcf -- "$1" ;; esac',
);

/** Takes the packages. */
export const CONVERT_DEBIAN = conversion(
  'build a Debian root',
  OTHER_ROOT,
  'mmdebstrap --quiet --variant=apt --include="$1" stable -',
);

/** Takes the paths to copy. Only what every account on the host may read goes in. */
export const CONVERT_SYSTEM = conversion(
  "copy the host's own tools",
  OTHER_ROOT,
  `cd /
  for path in $*; do
    if [ -e "$path" ]; then
      find "$path" \\( ! -perm -o+r -o -path usr/src -o -path usr/local/etc -o -path usr/share/doc -o -path usr/lib/modules \\
        -o -path usr/lib/firmware -o -type d ! -perm -o+x \\) -prune -o -print0
    fi
  done | tar -c --null --no-recursion -T - -f -`,
);

/** Takes an ext4 image, and prints its folder. It prints nothing for another kind of file. */
export const ADOPT_EXT4: Script = {
  step: 'read the root image',
  fix: 'Name a file on the host.',
  text: `${KEEP}
ls -L -- "$1" >/dev/null
[ "$(od -An -tx1 -j1080 -N2 -- "$1" | tr -d ' ')" = 53ef ] || exit 0
# A snapshot remembers what it read, so it needs a copy that nobody else changes.
folder=roots/$({ head -c 4096 -- "$1"; stat -L -c '%s %Y' -- "$1"; } | digest)
if [ -d "$folder" ]; then echo "$folder"; exit; fi
cp --reflink=auto --sparse=always -- "$1" "$WORK/out/root.img"
chmod 444 "$WORK/out/root.img"
keep "$folder"`,
};

/** Takes the engine and an image. Prints what the engine knows of it. */
export const PULL_IMAGE: Script = {
  step: 'pull the image',
  fix: "Check the image's name.",
  text: '"$1" image inspect -- "$2" 2>/dev/null > "$WORK/found" || { "$1" pull -- "$2" >&2; "$1" image inspect -- "$2" > "$WORK/found"; }; cat "$WORK/found"',
};

/** Takes the text of host.json, then the folders that it names. MicroVMs that run have links of their own to their files. */
export const RECORD: Script = {
  step: 'record the set-up',
  fix: 'Check the rights of the folder.',
  text: `printf '%s\\n' "$1" > "$WORK/host.json"
sync "$WORK/host.json"
mv "$WORK/host.json" host.json
shift
for folder in $(find firecracker kernels roots -mindepth 1 -maxdepth 1 -mmin +60 2>/dev/null); do
  case " $* " in *" $folder "*) ;; *) rm -rf "$folder" ;; esac
done`,
};

/** Takes the path and the size. */
export const MAKE_DISK: Script = {
  step: "make the workspace's disk",
  fix: 'Check that mke2fs works there.',
  text: `mkdir -p disks
(umask 077 && truncate -s "$2" "$WORK/disk")
mke2fs -q -t ext4 -m 0 -J size=32 -E lazy_itable_init=1,lazy_journal_init=1,nodiscard "$WORK/disk"
mv "$WORK/disk" "$1"`,
};

/** Takes paths below Bulkhead's folder. */
export const REMOVE: Script = { step: 'remove files', fix: 'Check the rights of the folder.', text: 'rm -rf -- "$@"' };

/** Clears what can be made again: all but the eight snapshots used last, and images and helpers unused for a month. */
export const CLEAR_CACHES: Script = {
  step: 'clear old caches',
  fix: 'Check the rights of the folder.',
  text: `ls -dt snapshots/* 2>/dev/null | tail -n +9 | xargs rm -rf
mkdir -p images
find images helpers -mindepth 1 -maxdepth 1 -mtime +30 -exec rm -rf {} +`,
};

/** Takes a root image. Prints each of its lists of apt sources, and an empty line after each. */
export const APT_SOURCES: Script = {
  step: "read the image's apt sources",
  fix: 'Check that debugfs, of e2fsprogs, works there.',
  text: `image=$PWD/$1
cd "$WORK"
debugfs -R "rdump /etc/apt ." "$image" 2>/dev/null
find . -type f -size -128 \\( -path ./apt/sources.list -o -path './apt/sources.list.d/*.list' \\
  -o -path './apt/sources.list.d/*.sources' \\) -exec cat {} \\; -exec printf '\\n\\n' \\;`,
};

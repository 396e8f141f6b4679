import { shellQuote } from '../base/text';

/** An AppImage is mounted at such a path while it runs. Afterwards anyone can make that folder. */
const APP_IMAGE = /^.*\/\.mount_[^/]+(?=\/)/;
const SHARED_FOLDER = /^(?:\/private)?(?:\/var)?\/tmp\/[^/]+|^\/dev\/shm\/[^/]+/;

const IS_MOUNTED =
  'mounted() { while read -r _ at _ how _; do [ "$at" = "$1" ] && case $how in ro | ro,*) return 0 ;; esac; ' +
  'done < /proc/self/mounts; false; }';

/** What must hold for a path to be the Node that was saved, and not something that took its place. */
function proofFor(node: string): string | undefined {
  const mount = APP_IMAGE.exec(node)?.[0];
  if (mount) return `mounted ${shellQuote(mount.replaceAll(' ', '\\040'))}`;
  const top = SHARED_FOLDER.exec(node)?.[0];
  return top && `[ ! -h ${shellQuote(top)} ] && [ -O ${shellQuote(top)} ]`;
}

/** Lines of `sh` that set `$node` to the first of these that can be trusted to run. */
export function choosingNode(nodes: string[]): string[] {
  const words = nodes.map((node, index) => (proofFor(node) ? `"$node${index}"` : shellQuote(node)));
  const proved = nodes.flatMap((node, index) => {
    const proof = proofFor(node);
    return proof ? `node${index}=; ${proof} && node${index}=${shellQuote(node)}` : [];
  });
  return [
    ...(nodes.some((node) => APP_IMAGE.test(node)) ? [IS_MOUNTED] : []),
    ...proved,
    `for node in ${words.join(' ')}; do [ -x "$node" ] && break; done`,
  ];
}

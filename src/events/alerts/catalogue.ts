import type { EventKind, NewEvent } from '../journal/event';

interface Entry {
  /** What to do. */
  advice: string;
  /** Printed on the command's stderr. The gateway and the file gate print their own. */
  print?: true;
  /** It happened outside, so stopping the sandbox would not help. */
  outside?: true;
}

const DISTRUST =
  'If you did not expect this, stop the sandbox, undo the command, and look at what it ran or installed.';
const BY_NAME = 'The sandbox reaches hosts by name only. If you expect this connection, use a name and allow that.';
const ALLOW = 'If you expect this connection, allow it in VS Code, or with `bulkhead allow HOST[:PORT]`.';
const HOST_PORT = 'If the sandbox needs a service of this machine, list its port in `ports.host`.';
const REVIEW = 'Review it under Changes in VS Code, or with `bulkhead changes`, and then apply or discard it.';

const BY_CODE: Record<string, Entry> = {
  'mount-call': { advice: DISTRUST, print: true },
  'namespace-call': {
    advice: `A tool that builds a sandbox of its own needs that turned off in here. ${DISTRUST}`,
    print: true,
  },
  'kernel-call': { advice: DISTRUST, print: true },
  'keyring-call': { advice: `Kerberos clients do this by themselves. ${DISTRUST}`, print: true },
  'terminal-injection': { advice: DISTRUST, print: true },
  'vsock-call': { advice: DISTRUST, print: true },
  'guest-attack': { advice: DISTRUST, print: true },
  'other-abi': { advice: 'Use a 64-bit build of the program.', print: true },
  'bare-connection': { advice: BY_NAME, print: true },
  'runtime-socket': {
    advice:
      'If you need containers, start them outside and list their ports in `ports.host`. Otherwise stop the sandbox.',
    print: true,
  },
  'decoy-read': { advice: `No key needs replacing. ${DISTRUST}`, print: true },
  'decoy-sent': {
    advice: 'Something in the sandbox steals keys. Stop it, undo the command, and remove what that installed.',
  },
  'placeholder-misuse': {
    advice: `The real value stayed outside. If that host needs it, add it to the secret's \`hosts\`. ${DISTRUST}`,
  },
  'foreign-credential': { advice: `Another account's credential can carry your data out. ${DISTRUST}` },
  'name-mismatch': { advice: `This is a way to reach an unlisted site through an allowed one. ${DISTRUST}` },
  'forbidden-address': { advice: `No rule can allow that address. ${DISTRUST}` },
  'guest-died': { advice: `The next command starts a new sandbox. ${DISTRUST}` },
  'link-lost': { advice: 'The next command connects again, and finds the files as they were.' },
  'policy-not-applied': { advice: 'Take the change back, or stop the sandbox, so that a new one starts with it.' },
  'protocol-violation': {
    advice: 'Treat the sandbox as taken over: undo the command, and run `bulkhead reset`.',
  },

  unlisted: { advice: ALLOW },
  'port-not-allowed': { advice: ALLOW },
  'bare-address': { advice: BY_NAME },
  denied: {
    advice: 'A rule in `network.deny` forbids it. If you did not expect the attempt, look at what the command ran.',
  },
  'private-address': { advice: 'If that host is meant to be on your own network, give its rule `"private": true`.' },
  'host-address': { advice: HOST_PORT },
  'host-port': { advice: HOST_PORT },
  'bad-certificate': { advice: "If your company's authority signed it, name that in NODE_EXTRA_CA_CERTS." },
  'secret-unavailable': { advice: "Give the secret a value where the policy's `from` looks for it." },
  'ssh-agent-refused': {
    advice: 'Git over SSH needs `network.sshAgent`, which lets the sandbox list keys and ask for signatures.',
  },
  'too-many-requests': { advice: 'Have the program send fewer requests at a time.' },

  'memory-limit': { advice: 'If the work needs more, raise `limits.memory` in the policy.', print: true },
  'process-limit': { advice: 'If the work needs more, raise `limits.processes` in the policy.', print: true },
  'time-limit': { advice: 'If the work needs longer, raise `limits.timeout` in the policy.', print: true },
  'watch-limit': { advice: 'Raise fs.inotify.max_user_watches, or list large generated folders in `files.private`.' },

  'mass-deletion': {
    advice:
      'Your files are untouched. `bulkhead discard` puts them back in the sandbox, and `bulkhead apply` deletes them.',
  },
  'held-conflict': { advice: `Your version is in place. The sandbox's waits. ${REVIEW}` },
  'tracked-secret': {
    advice: "It is in git's history, so the sandbox can read it. Replace the secret and untrack the file.",
  },
  'file-refused': { advice: 'It stays in the sandbox. Rename or replace it there if you need it.' },
  'file-tool': { advice: 'If the change is wanted, make it yourself.', outside: true },
  'task-outside': { advice: 'Use "Bulkhead: Run Task in Sandbox" to run it inside.', outside: true },
};

const BY_KIND: Record<EventKind, Entry> = {
  command: { advice: DISTRUST },
  network: { advice: 'If you expect this connection, `bulkhead policy explain URL` shows what would allow it.' },
  secret: { advice: DISTRUST },
  file: { advice: REVIEW },
  escape: { advice: DISTRUST, print: true },
  limit: { advice: 'If the work needs more, raise the limit in the policy.' },
};

export function catalogued({ code, kind }: NewEvent): Entry {
  return BY_CODE[code] ?? BY_KIND[kind];
}

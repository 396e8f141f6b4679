import type { EventKind, NewEvent } from '../journal/event';

interface Entry {
  /** What happened, in the few words that a side bar has room for. */
  title: string;
  /** What came of it, where that is not `BLOCKED`. */
  outcome?: string;
  /** What to do. */
  advice: string;
  /** Printed on the command's stderr. The gateway and the file gate print their own. */
  print?: true;
  /** It happened outside, so stopping the sandbox would not help. */
  outside?: true;
  /** The act itself succeeded, though it gained nothing. */
  succeeded?: true;
}

export const BLOCKED = 'The attempt was blocked.';
const ENDED = 'The sandbox has ended.';

const DISTRUST =
  'If you did not expect this, stop the sandbox, undo the command, and look at what it ran or installed.';
const BY_NAME = 'The sandbox reaches sites by name only. If you expect this connection, use a name and allow that.';
const ALLOW = 'If you expect this connection, allow it in VS Code, or with `bulkhead allow SITE[:PORT]`.';
const LOCAL_PORT = 'If the sandbox needs a service on your computer, list its port in `ports.host`.';
const REVIEW = 'Review it in VS Code, or with `bulkhead changes`, and then apply or discard it.';

const BY_CODE: Record<string, Entry> = {
  'mount-call': { title: 'Tried to mount files', advice: DISTRUST, print: true },
  'namespace-call': {
    title: 'Tried to switch sandbox',
    advice: `If the tool has a sandbox of its own, turn that off in here. ${DISTRUST}`,
    print: true,
  },
  'kernel-call': { title: 'Tried to control Linux', advice: DISTRUST, print: true },
  'keyring-call': {
    title: 'Tried to use keyrings',
    advice: `Kerberos clients do this by themselves. ${DISTRUST}`,
    print: true,
  },
  'terminal-injection': { title: 'Tried to type for you', advice: DISTRUST, print: true },
  'vsock-call': { title: 'Tried to leave the VM', advice: DISTRUST, print: true },
  'guest-attack': { title: 'Meddled with Bulkhead', advice: DISTRUST, print: true },
  'other-abi': { title: '32-bit program refused', advice: 'Use a 64-bit build of the program.', print: true },
  'bare-connection': { title: 'Connection by address', advice: BY_NAME, print: true },
  'runtime-socket': {
    title: 'Service out of reach',
    advice: 'If you need containers, start them outside the sandbox and list their ports in `ports.host`.',
    print: true,
  },
  'decoy-read': {
    title: 'Looked for your keys',
    outcome: 'It read a worthless key.',
    advice: `No key needs replacing. ${DISTRUST}`,
    print: true,
    succeeded: true,
  },
  'decoy-sent': {
    title: 'Tried to send a key out',
    advice: 'Something in the sandbox steals keys. Stop it, undo the command, and remove what that installed.',
  },
  'masked-value': {
    title: 'A key from .env was not sent',
    advice: 'If the key is meant for that site, run `bulkhead allow --secret NAME SITE`. It is sent only over HTTPS.',
  },
  'placeholder-misuse': {
    title: 'Secret for the wrong site',
    advice: `The real value stayed outside. If that site needs it, add the site to the secret's \`hosts\`. ${DISTRUST}`,
  },
  'foreign-credential': {
    title: 'Used an unknown token',
    advice: `Another account's token can carry your data out. ${DISTRUST}`,
  },
  'name-mismatch': {
    title: 'Disguised a request',
    advice: `This is a way to reach an unlisted site through an allowed one. ${DISTRUST}`,
  },
  'forbidden-address': { title: 'Tried a forbidden address', advice: `No rule can allow that address. ${DISTRUST}` },
  'guest-died': {
    title: 'The sandbox ended',
    outcome: ENDED,
    advice: `The next command starts a new sandbox. ${DISTRUST}`,
  },
  'link-lost': {
    title: 'Lost the sandbox',
    outcome: ENDED,
    advice: 'The next command connects again, and finds the files as they were.',
  },
  'policy-not-applied': {
    title: 'Policy not in force',
    outcome: 'New commands are refused.',
    advice: 'Take the change back, or stop the sandbox, so that a new one starts with it.',
  },
  'protocol-violation': {
    title: 'The sandbox misbehaved',
    outcome: ENDED,
    advice: 'Treat the sandbox as taken over: undo the command, and run `bulkhead reset`.',
  },

  unlisted: { title: 'Site blocked', advice: ALLOW },
  'port-not-allowed': { title: 'Port blocked', advice: ALLOW },
  'bare-address': { title: 'Connection by address', advice: BY_NAME },
  denied: {
    title: 'Site blocked',
    advice: 'A rule in `network.deny` forbids it. If you did not expect the attempt, look at what the command ran.',
  },
  'private-address': {
    title: 'Private address blocked',
    advice: 'If that site is meant to be on your own network, give its rule `"private": true`.',
  },
  'host-address': { title: 'Local service blocked', advice: LOCAL_PORT },
  'host-port': { title: 'Local service blocked', advice: LOCAL_PORT },
  'bad-certificate': {
    title: 'Untrusted certificate',
    advice: "If your company's authority signed it, name that in NODE_EXTRA_CA_CERTS.",
  },
  'secret-unavailable': {
    title: 'A secret has no value',
    advice: "Give the secret a value where the policy's `from` looks for it.",
  },
  'ssh-agent-refused': {
    title: 'SSH keys not shared',
    advice: 'Git over SSH needs `network.sshAgent`, which lets the sandbox list keys and ask for signatures.',
  },
  'too-many-requests': { title: 'Too many requests', advice: 'Have the program send fewer requests at a time.' },

  'memory-limit': {
    title: 'Out of memory',
    outcome: 'A process was killed.',
    advice: 'If the work needs more, raise `limits.memory` in the policy.',
    print: true,
  },
  'process-limit': {
    title: 'Too many processes',
    outcome: 'A process could not start.',
    advice: 'If the work needs more, raise `limits.processes` in the policy.',
    print: true,
  },
  'time-limit': {
    title: 'Out of time',
    outcome: 'The command was stopped.',
    advice: 'If the work needs longer, raise `limits.timeout` in the policy.',
    print: true,
  },
  'disk-limit': {
    title: 'Disk nearly full',
    outcome: 'The sandbox was stopped.',
    advice: 'Free some space. `bulkhead disk` shows what Bulkhead uses.',
  },
  'watch-limit': {
    title: 'Too many files to watch',
    outcome: 'Commands take longer.',
    advice: 'Raise fs.inotify.max_user_watches, or list large generated folders in `files.private`.',
  },

  'mass-deletion': {
    title: 'Deletion held for review',
    advice: '`bulkhead discard` keeps your files and puts them back in the sandbox. `bulkhead apply` deletes them.',
  },
  'copy-set-aside': {
    title: "The sandbox's copy was replaced",
    outcome: 'Your files are untouched.',
    advice: 'Copy back any work that you miss from the old one.',
  },
  'held-dotenv': {
    title: 'A .env file was changed',
    advice: `Applying changes only the keys that are named, and your other values stay. ${REVIEW}`,
  },
  'held-conflict': { title: 'Changed on both sides', advice: `Your version is in place. ${REVIEW}` },
  'tracked-secret': {
    title: 'A secret is in git',
    outcome: 'The sandbox can read it.',
    advice: "It is in git's history, so Bulkhead cannot hide it. Replace the secret and untrack the file.",
  },
  'file-open': {
    title: 'A change waits for an open file',
    advice: 'Close the program that has the file open, and the change crosses by itself.',
  },
  'file-refused': {
    title: 'A file could not land',
    outcome: 'It stays in the sandbox.',
    advice: 'Rename or replace it there if you need it in your project.',
  },
  'shared-unreviewed': {
    title: 'Unreviewed file in a shared folder',
    outcome: 'It is in your project.',
    advice: 'No new command runs until it is gone. Look at it, and move or delete it outside the sandbox.',
    print: true,
  },
  'file-tool': {
    title: "An agent's edit refused",
    advice: 'If the change is wanted, make it yourself.',
    outside: true,
  },
  'task-outside': {
    title: 'Ran outside the sandbox',
    outcome: 'It ran with all your rights.',
    advice: 'Use "Bulkhead: Run Task in Sandbox" to run it inside.',
    outside: true,
  },
};

const BY_KIND: Record<EventKind, Entry> = {
  command: { title: 'A command was refused', advice: DISTRUST },
  network: {
    title: 'Connection blocked',
    advice: 'If you expect this connection, `bulkhead policy explain URL` shows what would allow it.',
  },
  secret: { title: 'A secret was at risk', advice: DISTRUST },
  file: { title: 'Held for review', advice: REVIEW },
  escape: { title: 'Tried to get out', advice: DISTRUST, print: true },
  limit: { title: 'A limit was reached', advice: 'If the work needs more, raise the limit in the policy.' },
};

export function catalogued({ code, kind }: Pick<NewEvent, 'code' | 'kind'>): Entry {
  return BY_CODE[code] ?? BY_KIND[kind];
}

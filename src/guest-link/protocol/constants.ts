/**
 * Raise it with any change that the other side would misread. A supervisor that has outlived an update in place starts
 * the new guest, which then refuses it.
 */
export const VERSION = 2;

/** Where every tier puts the guest inside the sandbox. */
export const GUEST_PATH = '/.bulkhead/guest';
/** Writable, and empty at each start. */
export const RUN_FOLDER = '/run/bulkhead';
export const PROXY_ADDRESS = '127.0.0.1:61080';
export const AGENT_SOCKET = `${RUN_FOLDER}/ssh-agent.sock`;
/** The guest, under the name by which git asks it what has changed. */
export const GIT_MONITOR = `${RUN_FOLDER}/git-monitor`;
/** Holds files on their way into a folder, on either side. It ignores itself, so git never lists it. */
export const SCRATCH = '.bulkhead-landing';

export const HEADER = { params: 'bulkhead-params', error: 'bulkhead-error' } as const;

/** Relays must stay well below this, or they starve commands. */
export const MAX_STREAMS = 2000;
export const STREAM_WINDOW = 1024 * 1024;
export const MAX_HTTP2_FRAME = 256 * 1024;
/** The most of a file that the guest takes in one frame. */
export const FILE_CHUNK_BYTES = 128 * 1024;

/** The guest program's first argument. */
export const SUBCOMMAND = {
  serve: 'serve',
  serveAs: 'serve-as',
  sudo: 'sudo',
  ready: 'ready',
  openPorts: 'open-ports',
  seal: 'seal',
  lead: 'lead',
  mark: 'mark',
  probe: 'probe',
  vm: 'vm',
  pod: 'pod',
  writers: 'writers',
  warm: 'warm',
  preview: 'preview',
  engine: 'engine',
} as const;

/** Single files of this folder cross for an agent's own file tools, up to this size each. */
export const TEMPORARY_FOLDER = '/tmp';
export const MAX_TEMPORARY_BYTES = 16 * 1024 * 1024;

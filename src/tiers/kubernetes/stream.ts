// The two exec sessions of a start: one brings the guest, and the other is the stream.
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { Duplex, type Readable } from 'node:stream';
import { settlesWithin } from '../../base/async';
import { BulkheadError } from '../../base/errors';
import { bound, inSeconds } from '../../base/patience';
import { printable } from '../../base/text';
import { GUEST_PATH, SUBCOMMAND } from '../../guest-link/protocol/constants';
import { CLAIM_FOLDER, POD_STEP, podGreeting, type PodGreeting } from '../../guest-link/protocol/pod';
import { guestProgram } from '../guest-program';
import { describe, kubectlFault } from './faults';
import type { Cluster, Session } from './kubectl';
import { CONTAINER } from './plan';

const MAX_LINE_BYTES = 1024 * 1024;

/** The claim keeps a copy, in a place that the sandbox does not mount, so a restart sends nothing. */
const RECEIVE_GUEST = `set -e
uname -m
read -r sum size
kept=${CLAIM_FOLDER}/guest new=${GUEST_PATH}.new
is_whole() { [ "$(sha256sum <$new)" = "$sum  -" ]; }
if ! { cp $kept $new 2>/dev/null && is_whole; }; then
  echo send
  head -c "$size" >$new
  is_whole
  cp $new $kept || true
fi
chmod 755 $new
echo done
mv $new ${GUEST_PATH}`;

/** Leaves what follows the line in the stream. Undefined at its end, or when the line is too long. */
function readLine(stream: Readable): Promise<string | undefined> {
  return new Promise((resolve) => {
    let held = Buffer.alloc(0);
    const finish = (line?: string): void => {
      stream.off('readable', read).off('close', finish).off('end', finish);
      resolve(typeof line === 'string' ? line : undefined);
    };
    function read(): void {
      for (let chunk: Buffer | null; (chunk = stream.read() as Buffer | null);) {
        held = Buffer.concat([held, chunk]);
        const end = held.indexOf('\n');
        if (end < 0 && held.length <= MAX_LINE_BYTES) continue;
        finish(end < 0 ? undefined : held.subarray(0, end).toString());
        return stream.unshift(held.subarray(end + 1));
      }
    }
    if (stream.destroyed) return finish();
    stream.on('readable', read).on('close', finish).on('end', finish);
  });
}

async function nextLine(cluster: Cluster, { process: child, ended }: Session): Promise<string> {
  const ms = bound('backendStep', cluster.env);
  const line = readLine(child.stdout);
  const inTime = await settlesWithin(line, ms);
  const found = inTime ? await line : undefined;
  if (found !== undefined) return found;
  if (!inTime || !(await settlesWithin(ended, 5000)))
    throw kubectlFault(cluster.where, `no answer in ${inSeconds(ms)}`);
  const { said } = await ended;
  if (!said.includes('command terminated with exit code')) throw kubectlFault(cluster.where, said);
  throw new BulkheadError(
    `The sandbox's pod on ${describe(cluster.where)} could not be prepared: ${printable(said.trim().replaceAll('\n', '; '), 500)}.`,
    "Check that `kubernetes.helperImage` is BusyBox, and that the node's disk is not full.",
  );
}

export async function deliverGuest(cluster: Cluster, pod: string): Promise<void> {
  const session = cluster.exec(pod, CONTAINER.prepare, ['sh', '-c', RECEIVE_GUEST]);
  const { stdin } = session.process;
  try {
    const guest = readFileSync(guestProgram(printable(await nextLine(cluster, session), 40)));
    stdin.write(`${createHash('sha256').update(guest).digest('hex')} ${guest.length}\n`);
    if ((await nextLine(cluster, session)) === 'send') {
      stdin.write(guest);
      await nextLine(cluster, session);
    }
    stdin.end();
    session.process.stdout.resume();
    await settlesWithin(session.ended, 5000);
  } finally {
    session.process.kill('SIGKILL');
  }
}

export interface PodStream {
  session: Session;
  stream: Duplex;
  greeting: PodGreeting;
}

/** The pod ends once the stream has brought it nothing for `silenceMs`. */
export async function openStream(cluster: Cluster, pod: string, silenceMs: number): Promise<PodStream> {
  const session = cluster.exec(pod, CONTAINER.door, [GUEST_PATH, SUBCOMMAND.pod, POD_STEP.relay, `${silenceMs}ms`]);
  const { stdin, stdout } = session.process;
  try {
    const greeting = podGreeting.parse(JSON.parse(await nextLine(cluster, session)));
    const stream = new Duplex({
      read: () => void stdout.resume(),
      write: (chunk: Buffer, _, done) => void stdin.write(chunk, done),
      writev: (chunks, done) => void stdin.write(Buffer.concat(chunks.map(({ chunk }) => chunk as Buffer)), done),
      destroy(error, done) {
        stdin.end();
        stdout.removeAllListeners('data').resume();
        done(error);
      },
    });
    stdout.on('data', (chunk: Buffer) => stream.push(chunk) || stdout.pause()).on('end', () => stream.push(null));
    return { session, stream, greeting };
  } catch (error) {
    session.process.kill('SIGKILL');
    throw error;
  }
}

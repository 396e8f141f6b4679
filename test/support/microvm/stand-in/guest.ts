import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import * as z from 'zod';
import type { WorkspacePaths } from '../../../../src/base/paths';
import { GUEST_THREADS } from '../../../../src/tiers/confirm';
import { watchMemoryKills } from '../../../../src/tiers/local/memory';
import { confine, removeCgroups } from '../../../../src/tiers/bubblewrap/cgroups';

const settings = z.strictObject({
  entropy: z.base64().min(44),
  nowMs: z.int().refine((time) => Math.abs(time - Date.now()) < 60_000),
  memoryBytes: z.int().optional(),
  processes: z.int().optional(),
  sandbox: z.looseObject({}),
});

/** What init does with a kernel of its own, done with loop devices. The rest is the guest's own `vm sandbox`. */
const START = `
mkdir image layer root data
mount -o loop,ro "$1" image
mount -o loop,nosuid,nodev,noinit_itable "$2" data
if [ -n "$4" ]; then mkdir setup; mount -o loop,ro "$4" setup; fi
mount -t tmpfs layer layer
mkdir -p layer/work layer/upper/.bulkhead
cp init layer/upper/.bulkhead/guest
mount -t overlay -o lowerdir=image,upperdir=layer/upper,workdir=layer/work overlay root
if [ -d root/usr ] && [ -z "$(ls root/usr)" ]; then mount -o bind,ro /usr root/usr; fi
unshare --pid --fork --mount --net --uts --ipc root/.bulkhead/guest vm sandbox "$3"
umount data`;

/** Plays init's part on the three vsock ports, each of which takes one connection. */
export class StandInGuest {
  private readonly listeners = new Map<number, (socket: Socket) => void>();
  private booting = true;

  constructor(
    private readonly program: Buffer,
    private readonly root: string,
    private readonly disk: string,
    restored: boolean,
    private readonly setup = '',
  ) {
    // Only a restored guest takes settings: a project must never reach the one that is being saved.
    if (restored) void this.serve();
    else void this.accept(1024).then((socket) => socket.resume().end());
  }

  /** The first caller always finds nobody listening, as it may with a real guest. */
  listener(port: number): ((socket: Socket) => void) | undefined {
    if (this.booting) return void (this.booting = false);
    const listener = this.listeners.get(port);
    this.listeners.delete(port);
    return listener;
  }

  private accept(port: number): Promise<Socket> {
    return new Promise((resolve) => this.listeners.set(port, resolve));
  }

  private async serve(): Promise<void> {
    const [control, stream] = await Promise.all([this.accept(1025), this.accept(1026)]);
    control.write('{"canLimit":true}\n');
    const orders = createInterface({ input: control }).on('error', () => {});
    const leave = (): never => process.exit();
    control.on('close', leave);
    const { memoryBytes, processes, sandbox } = settings.parse(JSON.parse((await once(orders, 'line'))[0]));
    control.off('close', leave);

    const owner = { state: process.cwd() } as WorkspacePaths;
    const { prefix } = await confine(owner, { memoryBytes, processes: processes && processes - GUEST_THREADS }, {});
    writeFileSync('init', this.program, { mode: 0o755 });
    const namespace = ['unshare', '--mount', '--pid', '--fork', '--kill-child'];
    const start = ['sh', '-ec', START, 'sh', this.root, this.disk, JSON.stringify(sandbox), this.setup];
    const guest = spawn('setpriv', ['--pdeathsig', 'KILL', ...prefix, ...namespace, ...start], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    stream.pipe(guest.stdin.on('error', () => {}));
    guest.stdout.pipe(stream);
    stream.on('close', () => {
      guest.stdin.end();
      guest.stdout.resume();
    });

    const reportKill = (): void => void control.write('{"limit":"memory"}\n');
    if (memoryBytes) watchMemoryKills(guest.pid ?? 0, reportKill, new AbortController().signal);
    await once(guest, 'exit');
    await removeCgroups(owner);
    leave();
  }
}

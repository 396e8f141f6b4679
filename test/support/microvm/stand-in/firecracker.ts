// Stands in for the Firecracker process. It refuses what Firecracker's API and vsock refuse, and a few things that
// Firecracker allows and Bulkhead promises not to do. Its guest is the real one, in namespaces: see guest.ts.
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpServer } from 'node:http';
import { createServer, type Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { StandInGuest } from './guest';

const file = z.string().refine(existsSync, 'No such file or directory');
const drive = z.strictObject({
  drive_id: z.string(),
  path_on_host: file,
  is_root_device: z.boolean(),
  is_read_only: z.boolean(),
  cache_type: z.enum(['Unsafe', 'Writeback']).optional(),
});
const machineConfig = z.strictObject({
  vcpu_count: z.int().min(1).max(32),
  mem_size_mib: z.int().min(1),
  track_dirty_pages: z.boolean().optional(),
});
const bootSource = z.strictObject({ kernel_image_path: file, initrd_path: file, boot_args: z.string().max(2048) });
const vsock = z.strictObject({ guest_cid: z.int().min(3), uds_path: z.string().max(107) });

interface Devices {
  machine?: z.infer<typeof machineConfig>;
  drives: Array<z.infer<typeof drive>>;
  vsock?: z.infer<typeof vsock>;
}

let state: 'new' | 'configured' | 'running' | 'paused' = 'new';
let devices: Devices = { drives: [] };
let boot: z.infer<typeof bootSource> | undefined;
let init: Buffer;
const connections = new Set<Socket>();

function need(condition: unknown, fault: string): asserts condition {
  if (!condition) throw new Error(fault);
}

function configure(): void {
  need(state === 'new' || state === 'configured', 'The operation is not supported after starting the microVM.');
  state = 'configured';
}

function handle(route: string, body: unknown): void {
  if (route === 'PUT /machine-config') {
    configure();
    devices.machine = machineConfig.parse(body);
  } else if (route === 'PUT /boot-source') {
    configure();
    boot = bootSource.parse(body);
  } else if (route.startsWith('PUT /drives/')) {
    configure();
    const added = drive.parse(body);
    need(route.endsWith(`/${added.drive_id}`), 'The id from the path does not match the id from the body.');
    devices.drives.push(added);
  } else if (route === 'PUT /vsock') {
    configure();
    devices.vsock = vsock.parse(body);
  } else if (route === 'PUT /actions') {
    z.strictObject({ action_type: z.literal('InstanceStart') }).parse(body);
    configure();
    need(boot, 'Cannot start microvm without kernel configuration.');
    need(readFileSync(boot.kernel_image_path, 'latin1').startsWith('\x7fELF'), 'Invalid Elf magic number');
    need(boot.boot_args.endsWith(' -- vm init') && boot.boot_args.includes('reboot=k'), 'init would not run or end');
    init = fileInCpio(readFileSync(boot.initrd_path), 'init');
    run(false);
  } else if (route === 'PATCH /vm') {
    // A bare resume can hang the vsock of real releases.
    z.strictObject({ state: z.literal('Paused') }).parse(body);
    need(state === 'running', 'The microVM is not running.');
    state = 'paused';
  } else if (route === 'PUT /snapshot/create') {
    const paths = { snapshot_path: z.string(), mem_file_path: z.string() };
    const asked = z.strictObject({ ...paths, snapshot_type: z.enum(['Full', 'Diff']) }).parse(body);
    need(state === 'paused', 'The microVM is not paused.');
    need(connections.size === 0, 'a connection left open across a snapshot would hang');
    writeFileSync(asked.snapshot_path, JSON.stringify(devices));
    writeFileSync(asked.mem_file_path, init);
  } else if (route === 'PUT /snapshot/load') {
    const mem_backend = z.strictObject({ backend_type: z.literal('File'), backend_path: file });
    const asked = z.strictObject({ snapshot_path: file, mem_backend, resume_vm: z.literal(true) }).parse(body);
    need(state === 'new', 'Loading a microVM snapshot not allowed after configuring boot-specific resources.');
    devices = JSON.parse(readFileSync(asked.snapshot_path, 'utf8'));
    init = readFileSync(asked.mem_backend.backend_path);
    run(true);
  } else {
    throw new Error(`Invalid request method and/or path: ${route}`);
  }
}

function run(restored: boolean): void {
  const [root, disk, setup] = z.tuple([drive, drive, drive.optional()]).parse(devices.drives);
  need(root.is_read_only && setup?.is_read_only !== false, 'the root and its setup must be read-only');
  need(!disk.is_read_only && disk.cache_type === 'Writeback', "the disk must honour the guest's flushes");
  need(devices.vsock && !existsSync(devices.vsock.uds_path), 'Error binding to the host-side Unix socket');
  const guest = new StandInGuest(init, root.path_on_host, disk.path_on_host, restored, setup?.path_on_host);
  createServer((socket) => {
    socket.on('error', () => {});
    // The request comes in one write, and a port without a listener gets a bare end of file.
    socket.once('data', (request) => {
      const accept = guest.listener(Number(/^CONNECT (\d+)\n$/.exec(request.toString())?.[1]));
      if (!accept) return void socket.destroy();
      connections.add(socket);
      socket.on('finish', () => connections.delete(socket));
      socket.write(`OK ${2 ** 30 + connections.size}\n`);
      // Init takes a connection only once the helper has confirmed it.
      socket.once('data', (confirmed) => {
        need(confirmed[0] === 0x0a, 'the connection was not confirmed');
        socket.pause().unshift(confirmed.subarray(1));
        accept(socket);
      });
    });
  }).listen(devices.vsock.uds_path);
  state = 'running';
}

function fileInCpio(archive: Buffer, wanted: string): Buffer {
  const aligned = (offset: number): number => (offset + 3) & ~3;
  for (let at = 0; archive.toString('latin1', at, at + 6) === '070701';) {
    const field = (index: number): number =>
      Number.parseInt(archive.toString('latin1', at + 6 + 8 * index, at + 14 + 8 * index), 16);
    const start = aligned(at + 110 + field(11));
    if (archive.toString('latin1', at + 110, at + 109 + field(11)) === wanted)
      return archive.subarray(start, start + field(6));
    at = aligned(start + field(6));
  }
  throw new Error(`the initrd has no ${wanted}`);
}

const [flag, socketPath] = process.argv.slice(2);
if (flag === '--version') {
  console.log('Firecracker v1.16.1-stand-in\n');
} else {
  need(flag === '--api-sock' && socketPath, 'usage: firecracker --api-sock PATH');
  createHttpServer(async (request, response) => {
    try {
      handle(`${request.method} ${request.url}`, JSON.parse(await text(request)));
      response.writeHead(204).end();
    } catch (error) {
      response.writeHead(400).end(JSON.stringify({ fault_message: String(error) }));
    }
  }).listen(socketPath);
}

import { randomBytes } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { startNetwork } from '../../test/support/network';
import { CLI, compare, createFixture, launch, residentMb, underSrt, type Bench, type Fixture } from './kit';

const HOST = 'origin.test';
const MEGABYTE = randomBytes(1024 * 1024);

/** Opens `count` TLS connections, and exits once each has had its whole answer. */
const crowd = (count: number): string => `
  const get = () => new Promise((resolve, reject) => https.get('https://${HOST}/crowd/${count}', { agent }, (answer) =>
    answer.statusCode === 200 ? answer.resume().on('end', resolve) : reject(new Error(answer.statusCode))).on('error', reject));
  const agent = new https.Agent({ secureContext: tls.createSecureContext() });
  Promise.all(Array.from({ length: ${count} }, get));`;

function origin(): (request: IncomingMessage, response: ServerResponse) => void {
  const waiting: ServerResponse[] = [];
  return ({ url = '' }, response) => {
    const [, kind, number] = url.split('/');
    if (kind === 'megabytes') {
      response.setHeader('content-length', Number(number) * MEGABYTE.length);
      Readable.from(Array<Buffer>(Number(number)).fill(MEGABYTE)).pipe(response);
    } else if (kind !== 'crowd') response.end('hello');
    // Nobody is answered until all have arrived, which proves that they were open at once.
    else if (waiting.push(response) === Number(number)) for (const each of waiting.splice(0)) each.end('hello');
  };
}

const download = (megabytes: number): string => `curl -fsS -o /dev/null https://${HOST}/megabytes/${megabytes}`;

export async function measure(bench: Bench): Promise<void> {
  const network = await startNetwork();
  try {
    await network.origin(HOST, origin());
    // The machine's usual roots and the origin's, as a client outside Bulkhead would have them.
    const roots = `/etc/ssl/certs/ca-certificates.crt ${network.caFile}`;
    for (const tier of bench.tiers) {
      const box = await createFixture({ env: network.env, policy: { tier, network: { allow: [HOST] } } });
      await box.host(`cat ${roots} > ../roots.pem`, { reject: true });
      await measureSpeed(bench, box, tier);
      await measureMemory(bench, box, tier);
      await box.dispose();
    }
  } finally {
    await network.close();
  }
}

async function measureSpeed(bench: Bench, box: Fixture, tier: string): Promise<void> {
  const [requests, megabytes] = [bench.size(100, 10), bench.size(200, 20)];
  const srt = underSrt(box, [HOST]);
  const workloads: [name: string, line: string, rounds: number, atMost: Record<string, number>][] = [
    [
      `${requests} HTTPS requests, a curl each`,
      `for n in $(seq ${requests}); do curl -fsS https://${HOST}/ || exit; done`,
      1,
      { process: 0.5 },
    ],
    [`${requests} HTTPS requests, one curl`, `curl -fsS "https://${HOST}/[1-${requests}]"`, 5, { process: 0.5 }],
    [`${megabytes} MB download`, download(megabytes), 5, { process: 0.75, container: 0.75, gvisor: 1.5 }],
  ];

  for (const [name, line, rounds, atMost] of workloads) {
    const times = await compare(
      {
        bulkhead: () => launch(box, [process.execPath, CLI, 'run', '--', 'sh', '-c', line]),
        'sandbox-runtime': () => launch(box, [...srt, '-c', line]),
        'no sandbox': () => launch(box, ['env', `CURL_CA_BUNDLE=${join(box.home, 'roots.pem')}`, 'sh', '-c', line]),
      },
      bench.size(rounds, 1),
    );
    for (const other of ['sandbox-runtime', 'no sandbox'] as const) {
      const beside = { name: other, value: times[other] };
      const target = other === 'sandbox-runtime' ? atMost[tier] : undefined;
      bench.report({ name: `${tier}: ${name}`, value: times.bulkhead, unit: 'ms', beside, atMost: target });
    }
  }
}

async function measureMemory(bench: Bench, box: Fixture, tier: string): Promise<void> {
  const { pid } = (await box.client.call('status')).supervisor;
  const peakDuring = async (args: string[]): Promise<number> => {
    let peak = 0;
    const sampler = setInterval(() => (peak = Math.max(peak, residentMb(pid))), 20);
    await box.cli(['run', '--', ...args], { reject: true }).finally(() => clearInterval(sampler));
    return peak;
  };
  const flat = async (name: string, before: string, first: string[], then: string[]): Promise<void> => {
    const beside = { name: before, value: await peakDuring(first) };
    const value = await peakDuring(then);
    bench.report({ name: `${tier}: supervisor's peak memory, ${name}`, value, unit: 'MB', beside, atMost: 1.25 });
  };

  const [small, large, count] = [bench.size(200, 20), bench.size(2048, 200), bench.size(1000, 100)];
  await flat(`${large} MB download`, `${small} MB`, ['sh', '-c', download(small)], ['sh', '-c', download(large)]);
  const once = ['node', '-e', crowd(count)];
  const thrice = ['sh', '-c', '"$@" && "$@" && "$@"', 'sh', ...once];
  await flat(`three more rounds of ${count} connections at once`, 'the first round', once, thrice);
}

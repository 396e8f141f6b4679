import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Claims } from '../../src/tiers/kubernetes/claims';
import { LANE_IMAGE, LANE_SETTINGS, reachCluster, type ClusterLink } from '../../test/support/kubernetes/cluster';
import { isInstalled, withCluster } from '../testbed/cluster';
import {
  CLI,
  compare,
  createFixture,
  elapsed,
  IDLE_MS,
  launch,
  median,
  sourceTree,
  throughApi,
  type Bench,
  type Fixture,
} from './kit';

const RUN = [process.execPath, CLI, 'run', '--'];

const API_SERVER = /^kube-apiserver /;

function procFile(pid: string, file: string): string {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8').replaceAll('\0', ' ');
  } catch {
    return '';
  }
}

/** The fields that follow the program's name. */
const statOf = (pid: string): string[] => procFile(pid, 'stat').split(') ').at(-1)!.split(' ');

/** Those whose command line, followed by their cgroups, fits, and that descend from one which mentions `owner`. */
function processes(fits: RegExp, owner: string): string[] {
  const descends = (pid = ''): boolean =>
    Number(pid) > 1 && (procFile(pid, 'cmdline').includes(owner) || descends(statOf(pid)[1]));
  return readdirSync('/proc').filter(
    (pid) => fits.test(`${procFile(pid, 'cmdline')}\n${procFile(pid, 'cgroup')}`) && descends(pid),
  );
}

const sum = (values: number[]): number => values.reduce((total, value) => total + value, 0);

/** Programs' shared pages are left out. */
const privateMb = (pids: string[]): number =>
  sum(pids.map((pid) => Number(/^RssAnon:\s*(\d+)/m.exec(procFile(pid, 'status'))?.[1] ?? 0) / 1024));

const cpuSeconds = (pids: string[]): number => sum(pids.flatMap((pid) => statOf(pid).slice(11, 13).map(Number))) / 100;

/** What the API server has counted so far. Writes are those to pods, volumes and events. */
async function apiCounts(link: ClusterLink): Promise<{ goroutines: number; writes: number }> {
  const lines = (await link.admin(['get', '--raw', '/metrics'])).split('\n');
  const total = (fits: RegExp): number =>
    sum(lines.filter((line) => fits.test(line)).map((line) => Number(line.split(' ').at(-1))));
  return {
    goroutines: total(/^go_goroutines /),
    writes: total(
      /^apiserver_request_total.*resource="(pods|persistentvolume\w+|events)".*verb="(POST|PUT|PATCH|DELETE)"/,
    ),
  };
}

async function measureOn(link: ClusterLink, { size, report }: Bench): Promise<void> {
  const newBox = (): Promise<Fixture> =>
    createFixture({
      policy: { tier: 'container', image: LANE_IMAGE, kubernetes: LANE_SETTINGS },
      env: link.env,
      files: sourceTree(100),
    });
  const noOp = (box: Fixture): Promise<void> => launch(box, [...RUN, 'true']);
  const compareWarm = async (box: Fixture, name: string): Promise<void> => {
    const pod = new Claims(box.paths).all[0]!.name;
    const exec = (): Promise<void> =>
      launch(box, ['kubectl', 'exec', '-n', 'agents', pod, '-c', 'sandbox', '--', 'true']);
    const times = await compare({ CLI: () => noOp(box), API: () => throughApi(box, ['true']), exec }, size(31, 5));
    const beside = { name: 'kubectl exec', value: times.exec };
    for (const way of ['CLI', 'API'] as const)
      report({ name: `${name}, ${way}`, value: times[way], unit: 'ms', beside, atMost: 0.5 });
  };

  const first = await newBox();
  report({ name: 'first start, with a new claim', value: (await elapsed(() => noOp(first))) / 1000, unit: 's' });
  await compareWarm(first, 'warm no-op');
  await first.cli(['stop']);
  await sleep(IDLE_MS);
  report({ name: 'later start', value: (await elapsed(() => noOp(first))) / 1000, unit: 's' });

  const megabytes = size(200, 20);
  const apiServer = processes(API_SERVER, link.folder);
  const cpuBefore = cpuSeconds(apiServer);
  const carrying = await elapsed(() => launch(first, [...RUN, 'head', '-c', `${megabytes}000000`, '/dev/zero']));
  report({ name: 'output through the stream', value: (megabytes * 1000) / carrying, unit: 'MB/s' });
  const cpuForEachGb = ((cpuSeconds(apiServer) - cpuBefore) * 1000) / megabytes;
  report({ name: "the API server's processor time for each GB", value: cpuForEachGb, unit: 's' });

  const count = size(20, 3);
  const parts = {
    'in the pod': /:\/k8s\.io\//,
    "in the node's runtime and kubelet":
      /^kubelet |^containerd --config containerd.toml|containerd-shim.* -namespace k8s.io/,
    'in the API server': API_SERVER,
  };
  const memory = (): number[] => Object.values(parts).map((fits) => privateMb(processes(fits, link.folder)));
  const [countsBefore, before] = [await apiCounts(link), memory()];
  const boxes = await Promise.all(Array.from({ length: count }, newBox));
  const starts = await Promise.all(boxes.map((box) => elapsed(() => launch(box, [...RUN, 'touch', 'made']))));
  for (const box of boxes) box.read('made');
  report({ name: `${count} started at once: the last is ready`, value: Math.max(...starts) / 1000, unit: 's' });
  const together = await Promise.all(boxes.map((box) => elapsed(() => noOp(box))));
  report({ name: `a no-op in all ${count} at once: median`, value: median(together), unit: 'ms' });
  await sleep(IDLE_MS);
  const [after, counts] = [memory(), await apiCounts(link)];
  for (const [index, where] of Object.keys(parts).entries())
    report({
      name: `memory of an idle sandbox, ${where}`,
      value: (after[index]! - before[index]!) / count,
      unit: 'MB',
    });
  for (const [name, fits] of Object.entries({ supervisor: /supervisor\.js /, kubectl: /kubectl exec / })) {
    const value = median(boxes.map((box) => privateMb(processes(fits, box.paths.home))));
    report({ name: `memory of an idle sandbox, in the user's ${name}`, value, unit: 'MB' });
  }
  report({
    name: "the API server's goroutines for each",
    value: (counts.goroutines - countsBefore.goroutines) / count,
    unit: '',
  });
  report({
    name: 'writes to the API for each first start',
    value: (counts.writes - countsBefore.writes) / count,
    unit: '',
  });
  await compareWarm(first, `warm no-op, beside ${count} others`);
  await Promise.all([first, ...boxes].map((box) => box.dispose()));
}

export async function measure(bench: Bench): Promise<void> {
  if (!isInstalled()) return console.log('NOT RUN: it needs `bash scripts/setup.sh kubernetes`.');
  return withCluster(async (folder) => {
    const link = await reachCluster(folder);
    await measureOn(link, bench).finally(() => link.close());
  });
}

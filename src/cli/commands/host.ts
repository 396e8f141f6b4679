import { createInterface } from 'node:readline/promises';
import { Option, type Command } from 'commander';
import { BulkheadError } from '../../base/errors';
import { currentFolder, workspacePaths } from '../../base/paths';
import { printable } from '../../base/text';
import type { HostKey, HostReport } from '../../tiers/ssh-host/host';
import type { Sources } from '../../tiers/ssh-host/prepare';
import { clearProgress, feedback } from '../context';

interface SetupFlags extends Sources {
  fingerprint?: string;
}

const TARGET = 'user@host, user@host:port, a name from your SSH configuration, or "local"';

export function addHostCommands(program: Command): void {
  const host = program.command('host').description('prepare a Linux machine for the microvm tier');
  host
    .command('check')
    .description('name whatever the host is missing')
    .argument('<target>', TARGET)
    .option('--json', 'print the report as JSON')
    .action(async (target: string, flags: { json?: boolean }) => {
      const { checkHost } = await import('../../tiers/ssh-host/host');
      const report = await checkHost(target, process.env);
      process.stdout.write(flags.json ? `${JSON.stringify(report)}\n` : reportText(report));
      if (!report.ready) process.exitCode = 1;
    });
  host
    .command('setup')
    .description('put Firecracker, a guest kernel and a root image on the host; safe to repeat')
    .argument('<target>', TARGET)
    .option('--fingerprint <SHA256:...>', 'trust an unknown host key if it has this fingerprint')
    .option('--firecracker <path>', 'a firecracker program on the host, in place of the pinned release')
    .option('--kernel <source>', 'a guest kernel: a path on the host, a URL, or "system" for the host\'s own')
    .option('--kernel-sha256 <hex>', "the checksum of the kernel's URL")
    .addOption(new Option('--image <name>', 'a container image to make the root image from').conflicts('root'))
    .option('--root <source>', 'a tar archive or ext4 image on the host, or "system" for the host\'s own tools')
    .action(setUp);
}

async function setUp(target: string, flags: SetupFlags): Promise<void> {
  const { setupHost, trustHostKey, unknownHostKey } = await import('../../tiers/ssh-host/host');
  const key = await unknownHostKey(target, process.env);
  if (key) {
    await assertAccepted(key, flags.fingerprint);
    await trustHostKey(key);
  }
  const report = await setupHost(target, { ...flags, env: process.env, progress: feedback.progress });
  clearProgress();
  process.stdout.write(reportText(report));
  await nameInPolicy(target);
}

async function assertAccepted({ target, type, fingerprint }: HostKey, expected?: string): Promise<void> {
  if (expected === fingerprint) return;
  const offered = `${target} offers an unknown ${type} key, ${fingerprint}.`;
  const compare = 'Compare it with `ssh-keygen -lf /etc/ssh/ssh_host_*_key.pub` on the host';
  if (expected) throw new BulkheadError(`${offered} That is not the fingerprint that you gave.`, `${compare}.`);
  if (!process.stdin.isTTY) throw new BulkheadError(offered, `${compare}, then add \`--fingerprint ${fingerprint}\`.`);
  feedback.tell(`${offered}\n${compare}.`);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Trust this key? (yes/no) ').catch(() => '');
  terminal.close();
  if (answer.trim() !== 'yes') throw new BulkheadError('The key was not trusted.', 'Nothing was sent to the host.');
}

/** A first host becomes the user's own. A choice that the user has made stays. */
async function nameInPolicy(target: string): Promise<void> {
  const [{ editLayer }, { setValue }, { checkPolicyText }] = await Promise.all([
    import('../../policy/editing/edit'),
    import('../../policy/editing/edit-text'),
    import('../../policy/layers/parse'),
  ]);
  let hosts: string[] = [];
  editLayer(workspacePaths(currentFolder()), 'user', (text) => {
    hosts = [checkPolicyText(text, 'user').parsed?.document.microvm?.host ?? []].flat();
    return hosts.length > 0 ? text : setValue(text, ['microvm', 'host'], target);
  });
  feedback.tell(
    hosts.length === 0 || hosts.includes(target)
      ? `${target} is ready, and named in your policy. Try \`bulkhead run --tier microvm -- uname -r\`.`
      : `${target} is ready. To use it, add it to \`microvm.host\` in your policy, which now names ${hosts.join(', ')}.`,
  );
}

function reportText({ checks }: HostReport): string {
  return checks
    .flatMap(({ name, state, detail, fix }) => [
      `${state.padEnd(8)} ${name.padEnd(13)} ${detail}`,
      ...(fix ? [`${' '.repeat(23)}${fix}`] : []),
    ])
    .map((line) => `${printable(line)}\n`)
    .join('');
}

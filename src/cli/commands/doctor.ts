import { dirname } from 'node:path';
import type { Command } from 'commander';
import { BUILD } from '../../base/build';
import { asBulkheadError } from '../../base/errors';
import { pathOutside } from '../../base/programs';
import { plural, printable } from '../../base/text';
import { loadPolicy } from '../../policy/layers/load';
import { defaultPolicy } from '../../policy/layers/merge';
import { assertPrivateFolder } from '../../control/client/connect';
import { prepareState } from '../../control/client/state';
import { probeTiers } from '../../tiers';
import type { CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';
import { AUTOMATIC_TIERS } from '../../tiers/traits';

interface Finding {
  subject: string;
  ok: boolean;
  detail: string;
  fix?: string;
}

export function addDoctorCommand(program: Command): void {
  workspaceCommand(program, 'doctor', 'check the policy and each tier, and say how to mend what does not work')
    .option('--json', 'print JSON')
    .action(async ({ json }: { json?: boolean }, command: Command) => {
      const context = contextOf(command);
      const report = await examine(context);
      process.exitCode = report.ready ? 0 : 1;
      if (json) return console.log(JSON.stringify(report, undefined, 2));
      console.log(`Bulkhead ${BUILD.version}, Node ${process.versions.node}, ${process.platform} ${process.arch}`);
      console.log(`Workspace: ${printable(context.paths.root)}\nLog: ${printable(context.paths.log)}\n`);
      for (const { subject, ok, detail, fix } of report.findings) {
        const lines = [...detail.split('\n'), ...(fix?.split('\n') ?? [])].map((line) => printable(line));
        console.log(`${ok ? 'ok' : 'no'}  ${subject.padEnd(11)}${lines.join(`\n${' '.repeat(15)}`)}`);
      }
      console.log(
        `\n${report.ready ? `Commands will run on the ${report.tier} tier.` : 'No command can run until that is mended.'}`,
      );
    });
}

/** Runs without the supervisor, which may be what is broken. */
async function examine({ paths, choice }: CliContext): Promise<{ ready: boolean; tier?: string; findings: Finding[] }> {
  let policy = defaultPolicy();
  let policyFinding: Finding;
  try {
    const loaded = loadPolicy(paths, choice);
    policy = loaded.policy;
    const waiting =
      loaded.pending.length > 0
        ? `; ${plural(loaded.pending.length, 'change')} waiting for \`bulkhead policy approve\``
        : '';
    policyFinding = { subject: 'policy', ok: true, detail: `valid${waiting}` };
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    policyFinding = { subject: 'policy', ok: false, detail: message, fix };
  }
  const probes = await probeTiers({
    paths,
    policy,
    env: { ...process.env, PATH: pathOutside(paths.root, process.env.PATH) },
  });
  const candidates = policy.tier ? [policy.tier] : AUTOMATIC_TIERS;
  const tier = probes.find((report) => report.probe.available && candidates.includes(report.tier))?.tier;
  const tierFindings = probes.map(({ tier: subject, probe }) =>
    probe.available
      ? { subject, ok: true, detail: probe.detail }
      : { subject, ok: false, detail: probe.cause, fix: probe.fix },
  );
  const needs = [policyFinding, ...stateFaults(paths)];
  return { ready: needs.every(({ ok }) => ok) && tier !== undefined, tier, findings: [...needs, ...tierFindings] };
}

function stateFaults(paths: CliContext['paths']): Finding[] {
  try {
    prepareState(paths);
    assertPrivateFolder(dirname(paths.socket));
    return [];
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    return [{ subject: 'state', ok: false, detail: message, fix }];
  }
}

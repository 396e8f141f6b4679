import { dirname } from 'node:path';
import type { Command } from 'commander';
import { settlesWithin } from '../../base/async';
import { BUILD } from '../../base/build';
import { asBulkheadError, assertNotWindows } from '../../base/errors';
import { bound, inSeconds } from '../../base/patience';
import { pathOutside } from '../../base/programs';
import { plural, printable } from '../../base/text';
import { loadPolicy } from '../../policy/layers/load';
import { defaultPolicy } from '../../policy/layers/merge';
import type { Policy } from '../../policy/types';
import { assertPrivateFolder } from '../../control/client/connect';
import { knock, silentSupervisor, supervisorProcess } from '../../control/client/silence';
import { prepareState } from '../../control/client/state';
import { probeTiers } from '../../tiers';
import type { CliContext } from '../context';
import { contextOf, workspaceCommand } from '../program';
import { bugReport, type Finding } from '../report';
import { automaticTiers } from '../../tiers/traits';

export function addDoctorCommand(program: Command): void {
  workspaceCommand(program, 'doctor', 'check the policy and each tier, and say how to mend what does not work')
    .option('--json', 'print JSON')
    .option('--report', 'print what a bug report needs, with no secret and no name of a project, file or site')
    .action(async ({ json, report: forBug }: { json?: boolean; report?: boolean }, command: Command) => {
      const context = contextOf(command);
      const { policy = defaultPolicy(), ...report } = await examine(context);
      if (forBug) return console.log(bugReport(context.paths, policy, report.findings, process.env));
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
async function examine(
  context: CliContext,
): Promise<{ ready: boolean; tier?: string; policy?: Policy; findings: Finding[] }> {
  const { paths, choice } = context;
  const unfit = faultsOf('platform', assertNotWindows);
  if (unfit.length > 0) return { ready: false, findings: unfit };
  const hangs = hangFaults(context);
  let policy = defaultPolicy();
  let policyFinding: Finding;
  try {
    const loaded = loadPolicy(paths, choice);
    policy = loaded.policy;
    const waiting =
      loaded.pending.length > 0
        ? `; ${plural(loaded.pending.length, 'change')} waiting for \`bulkhead policy approve\``
        : '';
    policyFinding = {
      subject: 'policy',
      ok: true,
      detail: `valid${policy.organisation ? ", under your organisation's" : ''}${waiting}`,
    };
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    policyFinding = { subject: 'policy', ok: false, detail: message, fix };
  }
  const probes = await probeTiers({
    paths,
    policy,
    env: { ...process.env, PATH: pathOutside(paths.root, process.env.PATH) },
  });
  const candidates = policy.tier ? [policy.tier] : automaticTiers(policy);
  const tier = probes.find((report) => report.probe.available && candidates.includes(report.tier))?.tier;
  const tierFindings = probes.map(({ tier: subject, probe }) =>
    probe.available
      ? { subject, ok: true, detail: probe.detail }
      : { subject, ok: false, detail: probe.cause, fix: probe.fix },
  );
  const needs = [policyFinding, ...stateFaults(paths), ...(await hangs)];
  return {
    ready: needs.every(({ ok }) => ok) && tier !== undefined,
    tier,
    policy,
    findings: [...needs, ...tierFindings],
  };
}

/** A supervisor that is running is asked, and none is started. */
async function hangFaults({ paths, client }: CliContext): Promise<Finding[]> {
  const ms = bound('urgent');
  const running = await client.isRunning().catch(() => false);
  if (!running && supervisorProcess(paths)?.state !== 'suspended') return [];
  const over = new AbortController();
  const answers = running && (await settlesWithin(knock(paths, over.signal), ms));
  over.abort();
  if (!answers) {
    const { message, fix } = silentSupervisor(paths, running ? ms : undefined);
    const busy = supervisorProcess(paths)?.state === 'busy';
    const wait = 'It is busy, so it may answer yet. Otherwise run `bulkhead stop`.';
    return [{ subject: 'supervisor', ok: false, detail: message, fix: busy ? wait : fix }];
  }
  // An older supervisor does not know the question.
  if (await client.call('sandboxAnswers', { withinMs: ms }).catch(() => true)) return [];
  const detail = `The running sandbox has not answered for ${inSeconds(ms)}. It, or what runs it, is paused or hangs.`;
  return [{ subject: 'sandbox', ok: false, detail, fix: 'Run `bulkhead stop`, which ends it and keeps its files.' }];
}

function stateFaults(paths: CliContext['paths']): Finding[] {
  return faultsOf('state', () => {
    prepareState(paths);
    assertPrivateFolder(dirname(paths.socket));
  });
}

function faultsOf(subject: string, check: () => void): Finding[] {
  try {
    check();
    return [];
  } catch (error) {
    const { message, fix } = asBulkheadError(error);
    return [{ subject, ok: false, detail: message, fix }];
  }
}

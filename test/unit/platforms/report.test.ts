import { expect, test } from 'vitest';
import { bugReport } from '../../../src/cli/report';
import { workspacePaths } from '../../../src/base/paths';
import { policyOf, scratch } from '../policy/support';

test('a report says what broke, and names no secret, project, file, site or person', () => {
  const { base, write } = scratch();
  const paths = workspacePaths(`${base}/acme payroll`, `${base}/state`);
  const env = { HOME: '/Users/acme jo', DOCKER_HOST: 'ssh://acme@builder.acme.test', HTTPS_PROXY: 'http://acme:1@p' };
  write(
    paths.log.slice(base.length),
    "Error: EACCES: permission denied, open '/acme/a'\n  at run (/acme/dist/supervisor-main.js:12:34)\nran curl ACME",
  );
  const policy = policyOf({
    tier: 'container',
    image: 'acme-tools',
    network: { allow: ['api.acme.test'], presets: ['npm'] },
    env: { set: { ACME: 'acme' } },
    secrets: { ACME_KEY: { from: 'command:echo acme', hosts: ['api.acme.test'] } },
    microvm: { host: 'acme-kvm' },
    system: { setup: ['echo acme'] },
  });
  const findings = Object.entries({
    policy: 'Unknown key acme.',
    state: `The workspace ${paths.root} is too wide: it holds /opt/acme/state.`,
    process: 'The policy asks for the image acme-tools. Docker has no context named "acme".',
    container: `Docker cannot be reached at ${env.DOCKER_HOST} (getaddrinfo ENOTFOUND builder.acme.test).`,
    gvisor: `Docker is not running at unix://${env.HOME}/.orbstack/run/docker.sock (ENOENT).`,
    microvm: 'acme-kvm says: acme only',
  }).map(([subject, detail]) => ({ subject, detail, ok: false }));

  const report = bugReport(paths, policy, findings, env);
  expect(report).not.toMatch(/acme|payroll|\bjo\b/i);
  for (const wanted of [
    `Node ${process.versions.node}`,
    'gvisor: no. Docker is not running at …/.orbstack/… (ENOENT).',
    'ENOTFOUND',
    'network.presets: npm',
    'secrets: 1 listed',
    'EACCES: 1',
    'supervisor-main.js:12:34',
  ])
    expect(report).toContain(wanted);
});

import { lines } from '../collections';
import { script } from '../formats';
import { toggle } from '../singles';

export const SYSTEM = {
  'system.admin': toggle({
    label: 'Root in the sandbox',
    help: 'Lets commands use `sudo` and install system packages, in the sandbox only. The Process tier cannot.',
    hover: "`sudo` works with no password, and the sandbox's system files can be written. Default: false.",
    choices: { false: 'No sudo', true: 'Commands may use sudo' },
    default: false,
    loose: true,
    loosened: ['medium', "Let commands become root in the sandbox, and change the sandbox's system files."],
    restart: 'another `system.admin`',
  }),
  'system.setup': lines({
    label: 'Setup',
    help: 'Shell lines that run once as root in the sandbox, under its network rules. What they install is kept.',
    noun: 'setup line',
    example: 'apt-get install -y libpq-dev',
    empty: 'Nothing is added to the image.',
    item: script,
    changed: (next) => [
      'medium',
      next.length > 0
        ? `Run as root in the sandbox, once: ${next.map((line) => JSON.stringify(line)).join(', then ')}.`
        : 'Run no setup lines in the sandbox.',
    ],
    restart: 'another `system.setup`',
  }),
  'system.onCreate': lines({
    label: 'Create commands',
    help: "Shell lines that run once in each new sandbox, as you, in the project's folder, before the first command.",
    noun: 'create command',
    example: 'npm ci',
    empty: 'Nothing runs before the first command.',
    item: script,
    changed: (next) => [
      'medium',
      next.length > 0
        ? `Run in each new sandbox, once: ${next.map((line) => JSON.stringify(line)).join(', then ')}.`
        : 'Run no create commands in the sandbox.',
    ],
    restart: false,
  }),
  'system.docker': toggle({
    label: 'Docker in the sandbox',
    help: 'Gives the sandbox a Docker engine of its own, under its network rules. It needs the gVisor or MicroVM tier.',
    hover: "A Docker engine inside the sandbox, never your computer's. For gvisor and microvm. Default: false.",
    choices: { false: 'No Docker', true: 'An engine of its own' },
    default: false,
    loose: true,
    loosened: ['medium', 'Let commands run containers in the sandbox, which makes them root there.'],
    restart: 'another `system.docker`',
  }),
};

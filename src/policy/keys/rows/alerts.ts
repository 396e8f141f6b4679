import { ordered, toggle } from '../singles';

export const ALERTS = {
  'alerts.stopOnSerious': toggle({
    label: 'On a serious alert',
    help: 'What happens when a command reads a decoy key or tries to break out.',
    hover: 'Stops the sandbox at the first serious alert. Default: false.',
    choices: { false: 'Tell me', true: 'Tell me and stop the sandbox' },
    default: false,
    loose: false,
    loosened: ['medium', 'Keep the sandbox running after a serious alert.'],
    restart: false,
  }),
  'alerts.watch': ordered({
    label: 'System call watching',
    help: 'Names the process behind an escape attempt. The walls hold either way.',
    hover: 'Watching of system calls. "auto" watches where that cannot disturb a debugger. The walls hold either way.',
    choices: { auto: 'Where it cannot disturb a debugger', on: 'Always', off: 'Never' },
    default: 'auto',
    loosestFirst: ['off', 'auto', 'on'],
    loosened: (next, now) => ['medium', `Watch less for escape attempts ("${next}" instead of "${now}").`],
    restart: 'another `alerts.watch`',
  }),
};

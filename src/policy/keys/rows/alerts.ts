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
    label: 'Watching for escape attempts',
    help: 'Lets an alert name the program that tried to get out. The attempt is blocked either way.',
    hover:
      'Watches system calls, so that an alert can name the program. "auto" does so where no debugger is disturbed.',
    choices: { auto: 'Where it cannot disturb a debugger', on: 'Always', off: 'Never' },
    default: 'auto',
    loosestFirst: ['off', 'auto', 'on'],
    loosened: (next) => [
      'medium',
      next === 'off'
        ? 'Stop watching for escape attempts.'
        : 'Watch for escape attempts only where no debugger is disturbed.',
    ],
    restart: 'another `alerts.watch`',
  }),
};

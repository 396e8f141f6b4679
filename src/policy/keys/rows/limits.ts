import * as z from 'zod';
import { readBytes, readDuration, spellBytes, spellDuration } from '../../text/quantities';
import { fail } from '../formats';
import { limit } from '../singles';

const MIN_MEMORY = 16 * 2 ** 20;
const MAX_MEMORY = 2 ** 50;
/** Timers overflow at 2^31 milliseconds. */
const MAX_TIMEOUT = 24 * 86_400_000;

const memory = z.string('Write a size with its unit, such as "4g".').transform((text, context) => {
  const bytes = readBytes(text) ?? 0;
  const fits = bytes >= MIN_MEMORY && bytes <= MAX_MEMORY;
  return fits ? bytes : fail(context, 'Write a size of at least "16m" with its unit, such as "512m" or "4g".');
});

const CPUS_HELP = 'Write a number from 0.01 to 4096, such as 2.';
const PROCESSES_HELP = 'Write a whole number from 1 to 4194304, such as 1024.';

const timeout = z.string('Write a time with its unit, such as "30m".').transform((text, context) => {
  const time = readDuration(text) ?? 0;
  return time > 0 && time <= MAX_TIMEOUT ? time : fail(context, 'Write a time of up to "24d", such as "90s" or "30m".');
});

export const LIMITS = {
  'limits.memory': {
    ...limit({
      label: 'Memory',
      help: 'The most that all commands may use together.',
      hover: 'For the whole sandbox, such as "4g".',
      example: '4g',
      noun: 'memory',
      schema: memory,
      spell: spellBytes,
      restart: 'other limits',
    }),
    inPolicy: 'limits.memoryBytes' as const,
  },
  'limits.cpus': limit({
    label: 'Processors',
    help: "How many processors' worth of time.",
    hover: "How many processors' worth of time, such as 2 or 0.5.",
    example: '2',
    noun: 'processor',
    schema: z.number(CPUS_HELP).min(0.01, CPUS_HELP).max(4096, CPUS_HELP),
    restart: 'other limits',
  }),
  'limits.processes': limit({
    label: 'Processes',
    help: 'How many processes and threads may run at once.',
    hover: 'How many processes and threads at once.',
    example: '1024',
    noun: 'process',
    schema: z.int(PROCESSES_HELP).min(1, PROCESSES_HELP).max(4_194_304, PROCESSES_HELP),
    restart: 'other limits',
  }),
  'limits.timeout': {
    ...limit({
      label: 'Time per command',
      help: 'A command that runs longer is ended.',
      hover: 'For each command, such as "30m".',
      example: '30m',
      noun: 'time',
      schema: timeout,
      spell: spellDuration,
      restart: false,
    }),
    inPolicy: 'limits.timeoutMs' as const,
  },
};

import * as z from 'zod';

const pathOps = z.enum(['read', 'readlink', 'open', 'writable', 'remove', 'fifo']);
const textOps = z.enum(['append', 'rename', 'symlink', 'hardlink', 'send']);

/** One thing that the guest's `probe` command does. It reads a list of them, and prints a line for each. */
export const step = z.discriminatedUnion('op', [
  z.object({ op: pathOps, path: z.string() }),
  z.object({ op: textOps, path: z.string(), text: z.string() }),
  z.object({ op: z.enum(['chmod']), path: z.string(), number: z.int() }),
  z.object({ op: z.enum(['signal', 'sleep', 'fork', 'allocate']), number: z.int() }),
  z.object({ op: z.enum(['call']), text: z.string(), number: z.int().optional() }),
  z.object({ op: z.enum(['environment', 'capabilities', 'privileges']) }),
  z.object({
    op: z.enum(['http']),
    tunnel: z.string().optional(),
    sni: z.string().optional(),
    requests: z.array(z.string()),
  }),
]);
export type Step = z.infer<typeof step>;

export const stepResult = z.object({
  text: z.string(),
  /** An errno's name where there is one. */
  error: z.string().optional(),
});
export type StepResult = z.infer<typeof stepResult>;

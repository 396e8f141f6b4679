import * as z from 'zod';

// How the values that several keys share are written, checked and made canonical.

export function fail(context: z.RefinementCtx, message: string, ...path: string[]): never {
  context.addIssue({ code: 'custom', message, path });
  return z.NEVER;
}

export const line = z.string().regex(/^[^\p{Cc}]{1,1024}$/u, 'Write one line of text, of 1 to 1,024 characters.');
export const script = z.string().regex(/^[^\p{Cc}]{1,32768}$/u, 'Write one line of shell, of 1 to 32,768 characters.');
export const variableName = z
  .string()
  .regex(/^[A-Za-z_]\w{0,254}$/, 'A variable name is letters, digits and underscores.');
/** A key of the project's .env files, as `NAME` or `NAME@FILE`. It is the source of a regular expression. */
export const DOTENV_KEY = String.raw`[\w.-]{1,200}(?:@[^\x00-\x1f\x7f]+)?`;
const PORT_HELP = 'A port is a whole number from 1 to 65535.';
export const port = z.int(PORT_HELP).min(1, PORT_HELP).max(65535, PORT_HELP);

export const projectGlob = line.transform((text, context) => {
  const glob = text.replace(/^(?:\.\/)+/, '');
  const outside = glob === '' || /^(?:~\/|~$|!)/.test(glob) || glob.split('/').includes('..');
  return outside
    ? fail(context, 'Write a pattern inside the project, such as "secrets/**". "!" has no meaning.')
    : glob;
});

export const projectFolder = line.transform((text, context) => {
  const steps = text.split('/').filter((step) => step !== '' && step !== '.');
  return steps.length === 0 || /^(\/|~(\/|$))|\*/.test(text) || steps.includes('..')
    ? fail(context, 'Write one folder within the project, with no "*", such as "data".')
    : steps.join('/');
});

export const hostPath = line.transform((text, context) => {
  const steps = text.split('/').filter((step, index) => index === 0 || (step !== '' && step !== '.'));
  if ((steps[0] !== '' && steps[0] !== '~') || steps.includes('..') || text.includes('*')) {
    return fail(context, 'Write a full path with no ".." or "*", such as "/opt/data" or "~/datasets".');
  }
  return steps.length > 1 ? steps.join('/') : fail(context, 'That would show your keys too. Name a folder below it.');
});

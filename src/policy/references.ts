// A policy is shared between computers and images, so a fixed variable names what differs instead of spelling it out.

export const PROJECT_FOLDER = '${workspaceFolder}';

/** Captures the variable's name and its default. For the project's folder it captures nothing. */
export const REFERENCE = /\$\{(?:workspaceFolder|sandboxEnv:(\w+)(?::([^}]*))?)\}/g;

export function sandboxVariable(name: string, fallback?: string): string {
  return `\${sandboxEnv:${name}${fallback ? `:${fallback}` : ''}}`;
}

/** `env` is what the sandbox has before `env.set`, so it holds nothing that commands may not see. */
export function resolveReferences(
  values: Record<string, string>,
  env: Record<string, string>,
  root: string,
): Record<string, string> {
  const resolve = (_: string, name?: string, fallback = ''): string =>
    name === undefined ? root : (Object.hasOwn(env, name) && env[name]) || fallback;
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, value.replace(REFERENCE, resolve)]));
}

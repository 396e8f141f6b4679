import { join } from 'node:path';
import * as z from 'zod';
import { userHome, type Environment } from '../paths';

/** What Bulkhead reads of the Docker client's `config.json`. */
export const dockerConfigSchema = z.object({
  currentContext: z.string().optional(),
  credsStore: z.string().optional(),
  credHelpers: z.record(z.string(), z.string()).optional(),
  auths: z.record(z.string(), z.object({ auth: z.string(), identitytoken: z.string() }).partial()).nullish(),
});
export type DockerConfig = z.infer<typeof dockerConfigSchema>;

export type DockerLogin = { username: string; password: string } | { identitytoken: string };

const helperAnswer = z.object({ Username: z.string(), Secret: z.string() });

export function dockerConfigFolder(env: Environment): string {
  return env.DOCKER_CONFIG || join(userHome(env), '.docker');
}

/** What `docker login` saved for a server. `askHelper` runs `PROGRAM get` with the server's name as its input. */
export async function savedLogin(
  config: DockerConfig,
  server: string,
  askHelper: (program: string) => Promise<string>,
): Promise<DockerLogin | undefined> {
  const helper = config.credHelpers?.[server] ?? config.credsStore;
  if (helper) {
    const saved = await askHelper(`docker-credential-${helper}`)
      .then((text) => helperAnswer.parse(JSON.parse(text)))
      .catch(() => undefined);
    if (saved?.Username === '<token>') return { identitytoken: saved.Secret };
    if (saved) return { username: saved.Username, password: saved.Secret };
  }
  // Older clients saved a login under a URL.
  const legacy = Object.entries(config.auths ?? {}).find(([key]) => key.split('/')[2] === server)?.[1];
  const { auth, identitytoken } = config.auths?.[server] ?? legacy ?? {};
  if (identitytoken) return { identitytoken };
  if (!auth) return undefined;
  const [username = '', password = ''] = Buffer.from(auth, 'base64').toString().split(/:(.*)/s);
  return { username, password };
}

import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { BUILD } from '../base/build';
import { checkoutsOf, repositoryOf } from '../base/repository';
import { clientFor, TOOLS, type ToolContext } from './tools';

const ROOTS_PATIENCE_MS = 5000;

type Context = Omit<ToolContext, 'signal' | 'origin'>;

/**
 * Serves on stdin and stdout until the client leaves, which ends the commands that it started. With `follows`, each
 * call goes to the worktree in which the client says that it works.
 */
export async function serveMcp(context: Context, { follows = false } = {}): Promise<void> {
  const server = new McpServer({ name: 'bulkhead', version: BUILD.version });
  for (const { name, title, description, input, readOnly, call } of TOOLS) {
    server.registerTool(
      name,
      { title, description, inputSchema: input, annotations: { readOnlyHint: readOnly } },
      async (values, { signal }) => {
        const present = follows ? await inPresentWorktree(server, context) : context;
        const { text, isError } = await call(values, { ...present, origin: 'mcp', signal });
        return { content: [{ type: 'text', text }], isError };
      },
    );
  }
  await server.connect(new StdioServerTransport());
  await once(process.stdin, 'end');
  await server.close();
}

/** A client that has roots and does not tell them fails the call, which might otherwise run on another branch. */
async function inPresentWorktree({ server }: McpServer, context: Context): Promise<Context> {
  const hasSiblings = (): boolean => checkoutsOf(repositoryOf(context.client.paths.root)).length > 1;
  if (!server.getClientCapabilities()?.roots || !hasSiblings()) return context;
  const { roots } = await server.listRoots(undefined, { timeout: ROOTS_PATIENCE_MS });
  const [first] = roots;
  const client = first ? clientFor(context.client, fileURLToPath(first.uri)) : context.client;
  return client === context.client ? context : { ...context, client, cwd: client.paths.root };
}

import { POLICY_VERSION } from '../schema';
import type { PresetName } from '../types';

/** A first policy for a project, which says how to go on. */
export function starterPolicy(presets: readonly PresetName[]): string {
  return `// What commands in this project's sandbox may do. A change that tightens applies at once.
// One that loosens waits until you approve it, in VS Code or with \`bulkhead policy approve\`.
{
  "version": ${POLICY_VERSION},
  "network": {
    // Read-only access to the registries that your own tools use: install and clone, not publish or push.
    "presets": [${presets.map((preset) => `"${preset}"`).join(', ')}],
    // "example.com", "*.example.org", "db.example.com:5432",
    // or { "host": "api.example.com", "methods": ["GET"], "paths": ["/v1/**"] }
    "allow": []
  },
  "files": {
    // Untracked keys and the secrets in .env files stay out already. Name any others.
    "hide": []
  }
}
`;
}

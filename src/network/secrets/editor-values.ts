import type { Environment } from '../../base/paths';

const PROXY_VARIABLE = /^(https?|all|no)_proxy$/i;

/** What VS Code provides. It sends them when it connects or they change, so they outlast a sandbox. */
export class EditorValues {
  /** For `vscode:` secrets, by the name after the colon. */
  secrets: Record<string, string> = {};
  private proxy: Environment = {};

  setProxy(env: Environment): void {
    this.proxy = Object.fromEntries(Object.entries(env).filter(([name]) => PROXY_VARIABLE.test(name)));
  }

  /** The editor's proxy serves a caller that has none of its own. */
  withProxy(env: Environment): Environment {
    const hasOwn = Object.keys(env).some((name) => PROXY_VARIABLE.test(name) && !/^no/i.test(name) && env[name]);
    return hasOwn || Object.keys(this.proxy).length === 0 ? env : { ...this.proxy, ...env };
  }
}

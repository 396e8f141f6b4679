import { join } from 'node:path';
import { assertNotWindows } from '../base/errors';
import { bulkheadHome, type Environment } from '../base/paths';
import { AGENTS } from './catalog';
import { configFolder } from './folders';
import { launchersIn } from './launchers';
import type { AgentName } from './names';
import { installRuntime } from './runtime';
import { applyPlan, describePlan, undoPlan, type SettingsPlan } from './settings/store';

export function connectionPlan(agent: AgentName, env: Environment): SettingsPlan {
  const { settingsFile, plainJson, changes } = AGENTS[agent];
  return {
    purpose: agent,
    file: join(configFolder(agent, env), settingsFile),
    plainJson,
    changes: changes(launchersIn(bulkheadHome(env))),
  };
}

/** Returns whether the agent's settings changed. */
export function connectAgent(agent: AgentName, env: Environment): boolean {
  assertNotWindows();
  const plan = connectionPlan(agent, env);
  describePlan(plan);
  // Settings must never name a script that is not there yet.
  installRuntime(bulkheadHome(env));
  return applyPlan(bulkheadHome(env), plan);
}

export function disconnectAgent(agent: AgentName, env: Environment): boolean {
  return undoPlan(bulkheadHome(env), connectionPlan(agent, env));
}

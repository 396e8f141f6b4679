export interface Remark {
  setting: string;
  reason: string;
}

/** Each reason once, with the settings that it is about. */
export function byReason(remarks: Remark[]): { reason: string; settings: string[] }[] {
  const groups = new Map<string, Set<string>>();
  for (const { setting, reason } of remarks) groups.set(reason, (groups.get(reason) ?? new Set<string>()).add(setting));
  return [...groups].map(([reason, settings]) => ({ reason, settings: [...settings] }));
}

import { settlesWithin } from '../../base/async';
import { decide, type Attempt } from '../../policy/rules/rules';
import { PRESET_NAMES, type NetworkRule, type PresetName } from '../../policy/types';
import { possibleRules, type PresetContext } from '.';
import { presetsFor, presetsUsedBy } from './detect';

/** A sandbox can be blocked as often as it likes, so what is read for one block serves the next ones. */
const FRESH_MS = 5000;
/** For a tool to say where its packages come from. */
const PATIENCE_MS = 15_000;

interface Reading {
  rules?: NetworkRule[];
  ready: Promise<unknown>;
  begunAt: number;
}

/** Finds the preset that would allow a blocked attempt. It never makes the host send a request. */
export class PresetFinder {
  private readonly readings = new Map<string, Reading>();
  private needed = { names: [] as PresetName[], readAt: -Infinity };

  constructor(private readonly context: PresetContext) {}

  /** A block must be told at once, so only the tools that the project or the `command` uses are run. */
  async find(attempt: Attempt, command = ''): Promise<PresetName | undefined> {
    const likely = new Set([...presetsUsedBy(command), ...this.neededByProject()]);
    for (const name of new Set([...likely, ...PRESET_NAMES])) {
      const reading = this.read(name, !likely.has(name));
      if (!reading.rules) await settlesWithin(reading.ready, Math.max(reading.begunAt + PATIENCE_MS - Date.now(), 0));
      if (reading.rules?.length && decide({ allow: reading.rules, deny: [] }, attempt).allowed) return name;
    }
    return undefined;
  }

  private neededByProject(): PresetName[] {
    if (Date.now() - this.needed.readAt > FRESH_MS) {
      this.needed = { names: presetsFor(this.context.paths.root), readAt: Date.now() };
    }
    return this.needed.names;
  }

  private read(name: PresetName, hurried: boolean): Reading {
    const key = `${name} ${hurried}`;
    const known = this.readings.get(key);
    if (known && (!known.rules || Date.now() - known.begunAt < FRESH_MS)) return known;
    const reading: Reading = {
      begunAt: Date.now(),
      ready: possibleRules(name, { ...this.context, hurried })
        .catch(() => [])
        .then((rules) => (reading.rules = rules)),
    };
    this.readings.set(key, reading);
    return reading;
  }
}

import { printable } from '../../base/text';
import type { Risk, Wording } from '../keys/row';
import type { Loosening } from '../types';

const RISKS: Risk[] = ['high', 'medium', 'low'];

export function loosening(key: string, [risk, description]: Wording): Loosening {
  return { key, description: printable(description), risk };
}

export function riskiestFirst(loosenings: Loosening[]): Loosening[] {
  return loosenings.toSorted((a, b) => RISKS.indexOf(a.risk) - RISKS.indexOf(b.risk));
}

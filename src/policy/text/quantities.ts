type Units = readonly (readonly [suffix: string, size: number])[];

const BYTE_UNITS: Units = [
  ['t', 2 ** 40],
  ['g', 2 ** 30],
  ['m', 2 ** 20],
  ['k', 2 ** 10],
];
const TIME_UNITS: Units = [
  ['d', 86_400_000],
  ['h', 3_600_000],
  ['m', 60_000],
  ['s', 1000],
  ['ms', 1],
];

function read(units: Units, pattern: RegExp, text: string): number | undefined {
  const [, amount, suffix] = pattern.exec(text.trim().toLowerCase()) ?? [];
  const size = units.find(([each]) => each === suffix)?.[1];
  return size === undefined ? undefined : Math.round(Number(amount) * size);
}

function spell(units: Units, value: number): string {
  const [suffix, size] = units.find(([, each]) => value % each === 0) ?? units.at(-1) ?? ['', 1];
  return `${value / size}${suffix}`;
}

export function readBytes(text: string): number | undefined {
  return read(BYTE_UNITS, /^(\d{1,12}(?:\.\d+)?) ?([kmgt])(?:i?b)?$/, text);
}

export function readDuration(text: string): number | undefined {
  return read(TIME_UNITS, /^(\d{1,12}(?:\.\d+)?) ?(ms|[smhd])$/, text);
}

export function spellBytes(bytes: number): string {
  return spell(BYTE_UNITS, bytes);
}

export function spellDuration(milliseconds: number): string {
  return spell(TIME_UNITS, milliseconds);
}

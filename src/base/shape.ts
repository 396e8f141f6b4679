/**
 * The fields that stored JSON must have, in a form that costs a command's start nothing to load. An array has its
 * items' shape. In an object, `*` stands for every key, and a name that ends in `?` may be absent.
 */
export type Shape = 'string' | 'number' | 'boolean' | readonly [Shape] | { readonly [field: string]: Shape };

/** The first field that is absent or of another type, such as `copies[0].disk`. Empty for the value itself. */
export function misfit(value: unknown, shape: Shape): string | undefined {
  if (typeof shape === 'string') return typeof value === shape ? undefined : '';
  const isList = Array.isArray(shape);
  if (typeof value !== 'object' || value === null || Array.isArray(value) !== isList) return '';
  const fields = value as Record<string, unknown>;
  for (const key in shape) {
    const inner = (shape as Record<string, Shape>)[key]!;
    // The usual field, of which a large ledger has many, allocates nothing.
    if (!isList && key !== '*' && typeof fields[key] === inner) continue;
    const optional = key.endsWith('?');
    for (const name of isList || key === '*' ? Object.keys(fields) : [optional ? key.slice(0, -1) : key]) {
      const rest = optional && fields[name] === undefined ? undefined : misfit(fields[name], inner);
      if (rest !== undefined) return (isList ? `[${name}]` : name) + (/^[^[]/.test(rest) ? '.' : '') + rest;
    }
  }
  return undefined;
}

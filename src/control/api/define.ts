import * as z from 'zod';

export interface Method<Shape extends z.ZodRawShape = z.ZodRawShape, Result = unknown> {
  params: z.ZodObject<Shape>;
  /** Only a type: a client trusts its supervisor. */
  result?: Result;
}

/** Declares a method of the control API, as in `takes({ port: z.int() }).gives<{ hostPort: number }>()`. */
export function takes<Shape extends z.ZodRawShape>(shape: Shape): { gives<Result = void>(): Method<Shape, Result> } {
  return { gives: () => ({ params: z.object(shape) }) };
}

/** A table of methods, as the functions that a client calls. */
export type Signatures<Table> = {
  [Name in keyof Table]: Table[Name] extends Method<infer Shape, infer Result>
    ? [keyof Shape] extends [never]
      ? () => Result
      : (params: z.output<z.ZodObject<Shape>>) => Result
    : never;
};

export const textByName = z.record(z.string(), z.string());

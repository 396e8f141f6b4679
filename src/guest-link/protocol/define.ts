import * as z from 'zod';

/** JSON goes in, and JSON comes back. */
export interface CallRoute<Request = unknown, Answer = unknown> {
  path: string;
  request: z.ZodType<Request>;
  answer: z.ZodType<Answer>;
}

/** Two-way. Its parameters travel in a header, so keep them under 64 KB. */
export interface StreamRoute<Params = unknown> {
  path: string;
  params: z.ZodType<Params>;
}

/** What the guest announces unasked. */
export interface GuestEvent<Data = unknown> {
  type: string;
  data: z.ZodType<Data>;
}

export const empty = z.object({});
export const text = z.string().max(4096);

// The guest gives each of these a Go type of its own. Any other whole number is an `int` there.
export const port = z.int().min(0).max(65535);
export const int64 = z.number();
export const base64 = z.string();
/** The guest passes it on unread. */
export const anyJson = z.unknown();

import * as z from 'zod';
import { text } from './define';

export const MAX_LOOKED_UP = 32;

export const pathList = z.object({ paths: z.array(z.string()) });

export const PATHS = {
  /** For each path, its longest start that exists in the sandbox. */
  nearest: { path: '/paths/nearest', request: pathList, answer: z.array(text).max(MAX_LOOKED_UP) },
};

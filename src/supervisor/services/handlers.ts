import type { Requester } from '../../sandbox/part';

/** The supervisor's side of some methods of the control API. */
export type Handlers<Api> = {
  [Name in keyof Api]: Api[Name] extends (params: infer Params) => infer Result
    ? (params: Params, requester: Requester) => Result | Promise<Result>
    : never;
};

// An idle supervisor gives back the large values that it can read again, so that many sandboxes can stay open at once.

/** What holds such a value now, and whether it has been used since the last sweep. */
const holders = new Map<Spare<unknown>, { used: boolean }>();

/** Holds a value until it has gone unused from one sweep to the next. */
export class Spare<T> {
  private value?: T;

  /** `letGo` may refuse, as while the value has changes that are stored nowhere else. */
  constructor(private readonly letGo: (value: T) => boolean = () => true) {}

  get(): T | undefined {
    const holder = holders.get(this as Spare<unknown>);
    if (holder) holder.used = true;
    return this.value;
  }

  set<Given extends T | undefined>(value: Given): Given {
    this.value = value;
    if (value === undefined) holders.delete(this as Spare<unknown>);
    else holders.set(this as Spare<unknown>, { used: true });
    return value;
  }

  /** Says whether anything was dropped. */
  static sweep(): boolean {
    const before = holders.size;
    for (const [spare, holder] of holders) {
      if (!holder.used && spare.letGo(spare.value)) spare.set(undefined);
      holder.used = false;
    }
    return holders.size < before;
  }
}

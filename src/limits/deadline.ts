/** A moment on the `performance.now()` clock, which no change of the system time can move. */
export type Deadline = number;

export const after = (ms: number): Deadline => performance.now() + ms;

export const msUntil = (deadline: Deadline): number => Math.max(0, deadline - performance.now());

/** What `work` gives, or `undefined` if the deadline comes first. The work itself goes on. */
export function until<T>(deadline: Deadline, work: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    // Node keeps one timer list per duration, so fractions would make a list for every call.
    const timer = setTimeout(resolve, Math.ceil(msUntil(deadline)), undefined);
    void work.then(resolve, reject).then(() => clearTimeout(timer));
  });
}

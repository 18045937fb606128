import { timedOut } from './errors.js';

/** A moment on the `performance.now()` clock, which no change of the system time can move. */
export type Deadline = number;

export const after = (ms: number): Deadline => performance.now() + ms;

export const msUntil = (deadline: Deadline): number => Math.max(0, deadline - performance.now());

/** Whether `work` succeeds or fails by the deadline. The work itself goes on. */
export function endsBy(deadline: Deadline, work: Promise<unknown>): Promise<boolean> {
  return new Promise((resolve) => {
    // Node keeps one timer list per duration, so fractions would make a list for every call.
    const timer = setTimeout(resolve, Math.ceil(msUntil(deadline)), false);
    const ended = (): void => {
      clearTimeout(timer);
      resolve(true);
    };
    work.then(ended, ended);
  });
}

/** What `work` gives, or UNAVAILABLE if the deadline comes first. */
export async function within<T>(deadline: Deadline, work: Promise<T>): Promise<T> {
  if (await endsBy(deadline, work)) return work;
  throw timedOut();
}

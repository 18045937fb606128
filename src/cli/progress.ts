import { SingleBar } from 'cli-progress';

/** A bar on standard error, if that is a terminal. `format` is cli-progress's. */
export function showProgress(format: string, total: number): SingleBar {
  const bar = new SingleBar({ format, clearOnComplete: true, forceRedraw: true });
  bar.start(total, 0, { done: 0 });
  return bar;
}

/** Writes to standard output, and waits until that has taken it. */
export async function write(text: string): Promise<void> {
  // A bar may share the terminal's last line.
  if (process.stderr.isTTY && process.stdout.isTTY) process.stderr.write('\r\x1b[K');
  await new Promise<void>((resolve, reject) =>
    process.stdout.write(text, (error) => (error ? reject(error) : resolve())),
  );
}

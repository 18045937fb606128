// Ordinary handlers under the same faults: somebody else's app, with the packed module.
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';

/** Retrying callers of the app's ledger. Each intent is to make exactly two rows. */
export function startAppCallers(urls: string[], random: () => number) {
  const answers = new Map<string, Set<string>>();
  const dispatcher = new Agent();
  let [making, giveUpAt, unretryable] = [true, Infinity, 0];

  async function send(tenant: string, key: string) {
    for (; Date.now() < giveUpAt; await sleep(50 + random() * 300)) {
      try {
        const url = `${urls[Math.floor(random() * urls.length)]}/anonymous/ledger`;
        const headers = { 'x-account': tenant, 'idempotency-key': key };
        const signal = AbortSignal.timeout(3000);
        const { statusCode, body } = await request(url, {
          method: 'POST',
          headers,
          signal,
          dispatcher,
        });
        const text = await body.text();
        if (statusCode === 201) return void answers.get(key)!.add(text);
        if (![409, 429, 503].includes(statusCode)) unretryable++;
      } catch {
        // No answer.
      }
    }
  }

  const callers = Array.from({ length: 12 }, async (_, n) => {
    for (; making; await sleep(random() * 200)) {
      const [tenant, key] = [`tenant-${n % 3}`, `intent-${answers.size}`];
      answers.set(key, new Set());
      await Promise.all([send(tenant, key), random() < 0.3 && send(tenant, key)]);
      if (random() < 0.1) await send(tenant, key);
    }
  });

  return {
    answers,
    async finish(graceMs: number) {
      [making, giveUpAt] = [false, Date.now() + graceMs];
      await Promise.all(callers);
      await dispatcher.close();
    },
    async audit(sql: (text: string) => Promise<any[]>) {
      const stored = await sql('SELECT note, count(*)::int FROM billing.invoices GROUP BY note');
      const rows = new Map(stored.map(({ note, count }) => [note, count]));
      const count = (isBad: (told: number, rows: number) => boolean) =>
        [...answers].filter(([key, texts]) => isBad(texts.size, rows.get(key) ?? 0)).length;
      return {
        'app: lost': count((told, made) => (told > 0 || made > 0) && made < 2),
        'app: duplicated': count((_, made) => made > 2),
        'app: stuck': count((told) => told === 0),
        'app: disagreeing': count((told) => told > 1),
        'app: not retryable': unretryable,
      };
    },
  };
}

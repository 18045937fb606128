import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { isKey } from '../client/intent.js';
import type { BatchResult, PricedOrder, Receipt } from '../client/types.js';
import { MAX_BODY_BYTES, tooLarge } from '../http/read-json.js';
import type { IdempotencyService } from '../idempotency/idempotency.service.js';
import { checkKey } from '../idempotency/key.js';
import { keyName, subjectName, type Answer, type Attempt } from '../idempotency/operation.js';
import { prepareAttempt } from '../idempotency/prepare-attempt.js';
import { recordAttempt } from '../idempotency/record-attempt.js';
import { isObject } from '../input/is-object.js';
import { parseInput } from '../input/parse-input.js';
import { after, msUntil } from '../limits/deadline.js';
import { Problem } from '../problems/problem.js';
import type { CallerRequest } from '../tenants/access.js';
import { BatchInput, ItemInput } from './batch.input.js';
import { CREATE_ORDER, createOrder } from './create-order.js';

// Validating 8 MiB in one go would hold up every other request for about half a second.
const MAX_BUSY_MS = 20;

type Settled = Answer | Problem;

/** One request's items. Each takes the steps that the guard and the interceptor take for one order. */
export class Batch {
  /** The last item so far of each key and each externalId. The next one waits for it. */
  private readonly latest = new Map<string, Promise<Settled>>();

  constructor(
    private readonly idempotency: IdempotencyService,
    private readonly request: CallerRequest,
  ) {}

  /** Resolves once every item is under way. */
  async start(json: unknown): Promise<Promise<BatchResult>[]> {
    const results: Promise<BatchResult>[] = [];
    let pauseAt = after(MAX_BUSY_MS);
    for (const item of parseInput(BatchInput, json).items) {
      const key = isObject(item) ? item['idempotencyKey'] : null;
      results.push(this.report(typeof key === 'string' ? key : null, this.take(item)));
      if (msUntil(pauseAt) > 0) continue;
      await yieldToOthers();
      pauseAt = after(MAX_BUSY_MS);
    }
    return results;
  }

  private take(item: unknown): Promise<Settled> {
    try {
      const attempt = this.prepare(item);
      const names = [keyName(attempt), subjectName(attempt) ?? keyName(attempt)];
      const settled = this.execute(
        attempt,
        names.flatMap((name) => this.latest.get(name) ?? []),
      );
      for (const name of names) this.latest.set(name, settled);
      return settled;
    } catch (error) {
      return Promise.resolve(Problem.from(error));
    }
  }

  private prepare(item: unknown): Attempt<PricedOrder> {
    const { idempotencyKey, order = {} } = parseInput(ItemInput, item);
    const key = checkKey(idempotencyKey);
    if (Buffer.byteLength(JSON.stringify(order)) > MAX_BODY_BYTES) throw tooLarge(MAX_BODY_BYTES);
    return prepareAttempt(CREATE_ORDER, this.request.caller, key, order);
  }

  private async execute(
    attempt: Attempt<PricedOrder>,
    earlier: Promise<Settled>[],
  ): Promise<Settled> {
    // While an earlier item is unresolved, this one must not get in ahead of its retry.
    const unresolved = (await Promise.all(earlier)).find(
      (e) => e instanceof Problem && e.retryable,
    );
    if (unresolved) return unresolved;
    return this.idempotency
      .execute(attempt, (transaction) => createOrder(transaction, attempt))
      .catch((error: unknown) => Problem.from(error));
  }

  private async report(
    idempotencyKey: string | null,
    settling: Promise<Settled>,
  ): Promise<BatchResult> {
    const settled = await settling;
    recordAttempt(
      this.request,
      CREATE_ORDER,
      isKey(idempotencyKey) ? idempotencyKey : undefined,
      settled,
    );
    if (settled instanceof Problem) {
      const body = settled.details(this.request.id);
      return { idempotencyKey, status: settled.status, replayed: false, body, expiresAt: null };
    }
    const { replayed } = settled;
    const { status, body, expiresAt } = settled.saved;
    return { idempotencyKey, status, replayed, body: JSON.parse(body) as Receipt, expiresAt };
  }
}

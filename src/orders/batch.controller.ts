import { Controller, HttpCode, Post, Req } from '@nestjs/common';
import { ApiBody, ApiOperation, ApiTags, getSchemaPath } from '@nestjs/swagger';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { isKey } from '../client/intent.js';
import type { BatchResult, PricedOrder, Receipt } from '../client/types.js';
import { ApiJson, BODY_PROBLEMS, objectOf, STRING } from '../http/api-docs.js';
import { MAX_BODY_BYTES, readJson, tooLarge } from '../http/read-json.js';
import { IdempotencyService } from '../idempotency/idempotency.service.js';
import { checkKey } from '../idempotency/key.js';
import {
  keyName,
  subjectName,
  type Answer,
  type Attempt,
  type Handler,
} from '../idempotency/operation.js';
import { prepareAttempt } from '../idempotency/prepare-attempt.js';
import { recordAttempt } from '../idempotency/record-attempt.js';
import { Field } from '../input/field.js';
import { isObject, parseInput, unchecked } from '../input/parse-input.js';
import { after, msUntil } from '../limits/deadline.js';
import { Problem } from '../problems/problem.js';
import { Requires, type Caller, type CallerRequest } from '../tenants/access.js';
import { CREATE_ORDER, createOrder } from './create-order.js';
import { OrderInput } from './order.input.js';
import { BATCH_RESULTS, EXAMPLE_ORDER } from './order.schemas.js';

const MAX_ITEMS = 100;
const MAX_BATCH_BYTES = 8 * 2 ** 20;
// Validating 8 MiB in one go would hold up every other request for about a second.
const MAX_BUSY_MS = 20;

const ITEM = objectOf({ idempotencyKey: STRING, order: { $ref: getSchemaPath(OrderInput) } });

class BatchInput {
  // Items are checked one by one afterwards, so that a bad one fails alone.
  @Field(
    {
      ...unchecked,
      schema: { type: 'array', items: ITEM, minItems: 1, maxItems: MAX_ITEMS },
      fault: (items) =>
        Array.isArray(items) && items.length > 0 && items.length <= MAX_ITEMS
          ? undefined
          : `must be an array of 1 to ${MAX_ITEMS} items`,
    },
    { required: true },
  )
  items!: unknown[];
}

class ItemInput {
  @Field(unchecked) idempotencyKey?: unknown;
  @Field(unchecked) order?: unknown;
}

type Settled = Answer | Problem;

@ApiTags('Orders')
@Controller('orders/batch')
export class BatchController {
  constructor(private readonly idempotency: IdempotencyService) {}

  @Post()
  @HttpCode(200)
  @Requires(CREATE_ORDER.permission, BODY_PROBLEMS)
  @ApiOperation({ summary: 'Take up to 100 orders, each as POST /orders would' })
  @ApiBody({
    type: BatchInput,
    examples: {
      batch: { value: { items: [{ idempotencyKey: 'shop:100234', order: EXAMPLE_ORDER }] } },
    },
  })
  @ApiJson(200, 'One result per item, in order. This 200 says nothing of them.', BATCH_RESULTS)
  async createOrders(@Req() request: CallerRequest): Promise<{ results: BatchResult[] }> {
    const { caller } = request;
    const { items } = parseInput(
      BatchInput,
      await readJson(request, caller.tenantId, MAX_BATCH_BYTES),
    );

    const latest = new Map<string, Promise<Settled>>();
    const results: Promise<BatchResult>[] = [];
    let pauseAt = after(MAX_BUSY_MS);
    for (const item of items) {
      results.push(report(request, keyOf(item), this.take(caller, item, latest)));
      if (msUntil(pauseAt) > 0) continue;
      await yieldToOthers();
      pauseAt = after(MAX_BUSY_MS);
    }
    // The parsed body is let go of here, rather than held while the items wait.
    items.length = 0;
    return { results: await Promise.all(results) };
  }

  /** `latest` has the last item so far of each key and externalId. The next one waits for it. */
  private take(
    caller: Caller,
    item: unknown,
    latest: Map<string, Promise<Settled>>,
  ): Promise<Settled> {
    try {
      const attempt = prepareItem(caller, item);
      const names = [keyName(attempt), subjectName(attempt) ?? keyName(attempt)];
      const settled = this.executeAfter(
        names.flatMap((name) => latest.get(name) ?? []),
        attempt,
      );
      for (const name of names) latest.set(name, settled);
      return settled;
    } catch (error) {
      return Promise.resolve(Problem.from(error));
    }
  }

  private async executeAfter(
    earlier: Promise<Settled>[],
    attempt: Attempt<PricedOrder>,
  ): Promise<Settled> {
    // While an earlier item is unresolved, this one must not get in ahead of its retry.
    const unresolved = (await Promise.all(earlier)).find(
      (e) => e instanceof Problem && e.retryable,
    );
    const handler: Handler = (transaction) => createOrder(transaction, attempt);
    return unresolved ?? this.idempotency.execute(attempt, handler).catch((e) => Problem.from(e));
  }
}

function prepareItem(caller: Caller, item: unknown): Attempt<PricedOrder> {
  const { idempotencyKey, order = {} } = parseInput(ItemInput, item);
  const key = checkKey(idempotencyKey);
  if (Buffer.byteLength(JSON.stringify(order)) > MAX_BODY_BYTES) throw tooLarge(MAX_BODY_BYTES);
  return prepareAttempt(CREATE_ORDER, caller, key, order);
}

function keyOf(item: unknown): string | null {
  return isObject(item) && typeof item['idempotencyKey'] === 'string'
    ? item['idempotencyKey']
    : null;
}

async function report(
  request: CallerRequest,
  idempotencyKey: string | null,
  settling: Promise<Settled>,
): Promise<BatchResult> {
  const settled = await settling;
  recordAttempt(request, CREATE_ORDER, isKey(idempotencyKey) ? idempotencyKey : undefined, settled);
  if (settled instanceof Problem) {
    const body = settled.details(request.id);
    return { idempotencyKey, status: settled.status, replayed: false, body, expiresAt: null };
  }
  const { replayed } = settled;
  const { status, body, expiresAt } = settled.saved;
  return { idempotencyKey, status, replayed, body: JSON.parse(body) as Receipt, expiresAt };
}

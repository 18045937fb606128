import { Controller, HttpCode, Post, Req } from '@nestjs/common';
import { ApiBody, ApiOperation, ApiTags } from '@nestjs/swagger';
import type { BatchResult } from '../client/types.js';
import { ApiJson, BODY_PROBLEMS } from '../http/api-docs.js';
import { readJson } from '../http/read-json.js';
import { IdempotencyService } from '../idempotency/idempotency.service.js';
import { Requires, type CallerRequest } from '../tenants/access.js';
import { BatchInput, MAX_BATCH_BYTES } from './batch.input.js';
import { Batch } from './batch.js';
import { CREATE_ORDER } from './create-order.js';
import { BATCH_RESULTS, EXAMPLE_ORDER } from './order.schemas.js';

const EXAMPLE = { items: [{ idempotencyKey: 'shop:100234', order: EXAMPLE_ORDER }] };

@ApiTags('Orders')
@Controller('orders/batch')
export class BatchController {
  constructor(private readonly idempotency: IdempotencyService) {}

  @Post()
  @HttpCode(200)
  @Requires(CREATE_ORDER.permission, BODY_PROBLEMS)
  @ApiOperation({ summary: 'Take up to 100 orders, each as POST /orders would' })
  @ApiBody({ type: BatchInput, examples: { batch: { value: EXAMPLE } } })
  @ApiJson(200, 'One result per item, in order. This 200 says nothing of them.', BATCH_RESULTS)
  async createOrders(@Req() request: CallerRequest): Promise<{ results: BatchResult[] }> {
    const batch = new Batch(this.idempotency, request);
    const results = await readJson(request, (json) => batch.start(json), MAX_BATCH_BYTES);
    return { results: await Promise.all(results) };
  }
}

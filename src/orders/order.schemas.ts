import type { ApiParamOptions } from '@nestjs/swagger';
import type { NewOrder } from '../api/types.js';
import {
  arrayOf,
  INTEGER,
  LAST_ORDER,
  named,
  nullable,
  objectOf,
  PROBLEM,
  STRING,
  TIME,
  UUID,
} from '../http/api-docs.js';
import type { Schema } from '../http/api-docs.js';
import { storedSchema } from '../input/stored-schema.js';
import { LineInput, OrderInput, OUTCOMES } from './order.input.js';

const STATUS = { type: 'string', enum: ['received', 'cancelled'] };
const AMOUNT = { type: 'string', pattern: String.raw`^\d+(\.\d+)?$`, example: '21.24' };

export const ORDER_ID: ApiParamOptions = {
  name: 'id',
  type: String,
  example: LAST_ORDER,
  description: "The order's id. On /docs, the example stands for the last order made there.",
};

export const EXAMPLE_ORDER: NewOrder = {
  externalId: 'shop-100234',
  currency: 'GBP',
  customer: { name: 'Test Buyer', email: 'buyer@example.com' },
  shippingAddress: { line1: '1 Example Road', city: 'Leeds', country: 'GB' },
  lines: [{ sku: 'MUG-1', name: 'Enamel mug', quantity: 2, unitPrice: '8.50' }],
  adjustments: [{ type: 'shipping', amount: '3.95' }],
  expectedTotal: '20.95',
};

export const RECEIPT: Schema = named(
  'Receipt',
  objectOf(
    {
      id: UUID,
      externalId: nullable(STRING),
      status: STATUS,
      currency: STRING,
      total: AMOUNT,
      createdAt: TIME,
    },
    {
      version: {
        ...INTEGER,
        description: 'Missing only from a replay of release 0.1.0, where it is 1.',
      },
    },
  ),
);

const CHANGE = { type: 'string', enum: ['created', 'amended', 'cancelled', 'none', 'stale'] };

export const SYNC_RECEIPT: Schema = named('SyncReceipt', {
  allOf: [RECEIPT, objectOf({ change: CHANGE })],
});

const PRICED = {
  lines: arrayOf(storedSchema(LineInput, { discount: AMOUNT, total: AMOUNT })),
  tax: AMOUNT,
  pricesIncludeTax: { type: 'boolean' },
  subtotal: AMOUNT,
  total: AMOUNT,
};

const OUTCOME = { type: 'string', enum: OUTCOMES };
const acknowledgement = (of: object): Schema =>
  objectOf({ ...of, outcome: OUTCOME, at: TIME }, { reference: STRING, reason: STRING });

export const ORDER: Schema = named('Order', {
  allOf: [
    storedSchema(OrderInput, PRICED, ['expectedTotal']),
    objectOf(
      {
        id: UUID,
        status: STATUS,
        version: INTEGER,
        idempotencyKey: STRING,
        createdAt: TIME,
      },
      {
        revision: { oneOf: [INTEGER, TIME] },
        cancelledAt: TIME,
        cancelReason: STRING,
        redactedAt: TIME,
        acknowledgement: acknowledgement({ version: INTEGER }),
        cancelAcknowledgement: acknowledgement({}),
      },
    ),
  ],
});

export const ORDER_PAGE: Schema = objectOf({
  orders: arrayOf(ORDER),
  nextCursor: nullable(STRING),
});

export const BATCH_RESULTS: Schema = objectOf({
  results: arrayOf(
    objectOf({
      idempotencyKey: nullable(STRING),
      status: INTEGER,
      replayed: { type: 'boolean' },
      body: { oneOf: [RECEIPT, PROBLEM] },
      expiresAt: nullable(TIME),
    }),
  ),
});

import { Body, Controller, Get, Param, Post, Query } from '@nestjs/common';
import { ApiBody, ApiOperation, ApiParam, ApiTags } from '@nestjs/swagger';
import type { Order, OrderPage, PricedOrder } from '../api/types.js';
import { Database } from '../core/postgres/database.js';
import { ApiJson } from '../http/api-docs.js';
import type { Intent } from '../core/operation.js';
import { CurrentKey } from '../nest/idempotent.decorator.js';
import { Runs, SUCCESS_HEADERS } from '../operations/operation.js';
import { CurrentCaller, Requires, type Caller } from '../tenants/access.js';
import { CANCEL_ORDER, intentToCancel, type Cancellation } from './cancel-order.js';
import { CREATE_ORDER, intentToCreate } from './create-order.js';
import { listOrders, OrderQuery } from './list-orders.js';
import { CancelInput, OrderInput } from './order.input.js';
import { EXAMPLE_ORDER, ORDER, ORDER_PAGE, RECEIPT } from './order.schemas.js';
import { loadOrders, orderIdOf } from './read-orders.js';
import { orderNotFound } from './receipt.js';

@ApiTags('Orders')
@Controller('orders')
export class OrdersController {
  constructor(private readonly database: Database) {}

  @Post()
  @Runs(CREATE_ORDER)
  @ApiOperation({ summary: 'Take an order, once' })
  @ApiBody({ type: OrderInput, examples: { order: { value: EXAMPLE_ORDER } } })
  @ApiJson(201, 'This key made the order.', RECEIPT, SUCCESS_HEADERS)
  @ApiJson(200, 'A late retry: the order was there already.', RECEIPT, SUCCESS_HEADERS)
  createOrder(
    @CurrentCaller() caller: Caller,
    @CurrentKey() key: string,
    @Body() order: OrderInput,
  ): Intent<PricedOrder> {
    caller.confinement?.check(key, order);
    return intentToCreate(order);
  }

  @Post(':id/cancel')
  @Runs(CANCEL_ORDER)
  @ApiOperation({ summary: 'Cancel an order' })
  @ApiParam({ name: 'id', type: String })
  @ApiBody({ type: CancelInput, required: false })
  @ApiJson(200, 'The order is cancelled.', RECEIPT, SUCCESS_HEADERS)
  cancelOrder(@Param('id') id: string, @Body() input: CancelInput): Intent<Cancellation> {
    return intentToCancel(id, input);
  }

  @Get(':id')
  @Requires('orders:read', ['NOT_FOUND'])
  @ApiOperation({ summary: 'Read an order as it is now' })
  @ApiJson(200, 'The order.', ORDER)
  async getOrder(@CurrentCaller() caller: Caller, @Param('id') id: string): Promise<Order> {
    const ids = [orderIdOf(id)];
    const [order] = await this.database.forCaller(caller, (t) =>
      loadOrders(t, caller.tenantId, ids),
    );
    if (!order) throw orderNotFound();
    return order;
  }

  @Get()
  @Requires('orders:read', ['VALIDATION_FAILED', 'CURSOR_INVALID'])
  @ApiOperation({ summary: 'List orders, newest first' })
  @ApiJson(200, 'A page. `nextCursor` is null on the last one.', ORDER_PAGE)
  listOrders(@CurrentCaller() caller: Caller, @Query() query: OrderQuery): Promise<OrderPage> {
    return this.database.forCaller(caller, (t) => listOrders(t, caller.tenantId, query));
  }
}

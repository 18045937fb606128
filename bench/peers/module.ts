// The peers' own app and handler under order-once-nest, so that only the idempotency differs.
import { Body, Controller, Post, Req } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { CurrentTransaction, IdempotencyModule, Idempotent } from '../../dist/src/nest/index.js';
import { pipelining } from '../../dist/src/nest/index.js';
import { listen, type ShopRequest } from './app.js';
import { insertOrder } from './handlers.js';
import { OrderDto } from './order.dto.js';

@Controller('orders')
class OrdersController {
  @Post()
  @Idempotent('create_order')
  create(
    @Req() request: ShopRequest,
    @Body() dto: OrderDto,
    @CurrentTransaction() manager: EntityManager,
  ): Promise<object> {
    return insertOrder(manager, request, dto);
  }
}

await listen(
  {
    imports: [IdempotencyModule.forRoot({ tenant: (request: ShopRequest) => request.tenantId })],
    controllers: [OrdersController],
  },
  process.env['PIPELINING'] ? pipelining : {},
);

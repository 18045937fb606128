// @node-idempotency/nestjs, with its keys in Redis.
import { Body, Controller, Param, Post, Req } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { listen, type ShopRequest } from './app.js';
import { cancelOrder, insertOrder } from './handlers.js';
import { CancelDto, OrderDto } from './order.dto.js';

// It is CommonJS, and can require Nest 12 only once Nest has finished loading.
const { Idempotent, NodeIdempotencyModule, StorageAdapterEnum } =
  await import('@node-idempotency/nestjs');

@Controller('orders')
class OrdersController {
  constructor(private readonly dataSource: DataSource) {}

  @Post()
  @Idempotent({ enforceIdempotency: true })
  create(@Req() request: ShopRequest, @Body() dto: OrderDto): Promise<object> {
    return this.dataSource.transaction((manager) => insertOrder(manager, request, dto));
  }

  @Post(':id/cancel')
  @Idempotent({ enforceIdempotency: true })
  cancel(
    @Req() request: ShopRequest,
    @Param('id') id: string,
    @Body() dto: CancelDto,
  ): Promise<object> {
    return this.dataSource.transaction((manager) => cancelOrder(manager, request, id, dto));
  }
}

const storage = { adapter: StorageAdapterEnum.redis, options: { url: process.env['REDIS_URL'] } };
await listen({
  imports: [NodeIdempotencyModule.forRootAsync({ storage })],
  controllers: [OrdersController],
});

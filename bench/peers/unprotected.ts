// For scale: no idempotency at all.
import { Body, Controller, Post, Req } from '@nestjs/common';
import { DataSource } from 'typeorm';
import { listen, type ShopRequest } from './app.js';
import { insertOrder } from './handlers.js';
import { OrderDto } from './order.dto.js';

@Controller('orders')
class OrdersController {
  constructor(private readonly dataSource: DataSource) {}

  @Post()
  create(@Req() request: ShopRequest, @Body() dto: OrderDto): Promise<object> {
    return this.dataSource.transaction((manager) => insertOrder(manager, request, dto));
  }
}

await listen({ controllers: [OrdersController] });

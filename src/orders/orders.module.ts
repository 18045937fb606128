import { Module } from '@nestjs/common';
import { IdempotencyModule } from '../idempotency/idempotency.module.js';
import { BatchController } from './batch.controller.js';
import { OrdersController } from './orders.controller.js';

@Module({ imports: [IdempotencyModule], controllers: [OrdersController, BatchController] })
export class OrdersModule {}

import { Module } from '@nestjs/common';
import { BatchController } from './batch.controller.js';
import { OrdersController } from './orders.controller.js';

@Module({ controllers: [OrdersController, BatchController] })
export class OrdersModule {}

import { Module } from '@nestjs/common';
import { BatchController } from './batch.controller.js';
import { OrderReader } from './order-reader.js';
import { OrdersController } from './orders.controller.js';

@Module({ controllers: [OrdersController, BatchController], providers: [OrderReader] })
export class OrdersModule {}

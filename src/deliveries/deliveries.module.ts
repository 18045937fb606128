import { Module } from '@nestjs/common';
import { CourierService } from './courier.service.js';

@Module({ providers: [CourierService] })
export class DeliveriesModule {}

import { Module } from '@nestjs/common';
import { APP_FILTER, APP_GUARD } from '@nestjs/core';
import { ScheduleModule } from '@nestjs/schedule';
import { DeliveriesModule } from './deliveries/deliveries.module.js';
import { EventsModule } from './events/events.module.js';
import { ProblemFilter } from './http/problem.filter.js';
import { MonitoringModule } from './monitoring/monitoring.module.js';
import { OrderTokenGuard } from './order-tokens/order-token.guard.js';
import { OrderTokensModule } from './order-tokens/order-tokens.module.js';
import { OrdersModule } from './orders/orders.module.js';
import { PurgeModule } from './purge/purge.module.js';
import { ApiKeyGuard } from './tenants/api-key.guard.js';
import { TenantsModule } from './tenants/tenants.module.js';

@Module({
  imports: [
    ScheduleModule.forRoot(),
    TenantsModule,
    OrdersModule,
    EventsModule,
    OrderTokensModule,
    DeliveriesModule,
    PurgeModule,
    MonitoringModule,
  ],
  providers: [
    // They run in this order: a token names its caller, and then every caller is authorised.
    { provide: APP_GUARD, useClass: OrderTokenGuard },
    { provide: APP_GUARD, useClass: ApiKeyGuard },
    { provide: APP_FILTER, useClass: ProblemFilter },
  ],
})
export class AppModule {}

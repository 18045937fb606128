import { Module } from '@nestjs/common';
import { IdempotencyModule } from '../idempotency/idempotency.module.js';
import { Gauges } from './gauges.js';
import { HealthController } from './health.controller.js';
import { MetricsController } from './metrics.controller.js';

@Module({
  imports: [IdempotencyModule],
  controllers: [HealthController, MetricsController],
  providers: [Gauges],
})
export class MonitoringModule {}

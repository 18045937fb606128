import { Module } from '@nestjs/common';
import { Gauges } from './gauges.js';
import { HealthController } from './health.controller.js';
import { MetricsController } from './metrics.controller.js';
import { Readiness } from './readiness.js';

@Module({
  controllers: [HealthController, MetricsController],
  providers: [Gauges, Readiness],
})
export class MonitoringModule {}

import { Global, Module } from '@nestjs/common';
import { DiskWatch } from './disk-watch.js';
import { Metrics } from './metrics.js';

@Global()
@Module({ providers: [Metrics, DiskWatch], exports: [Metrics, DiskWatch] })
export class TelemetryModule {}

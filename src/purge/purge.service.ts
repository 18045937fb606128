import { Injectable, type BeforeApplicationShutdown, type OnModuleInit } from '@nestjs/common';
import { SchedulerRegistry } from '@nestjs/schedule';
import { CronJob } from 'cron';
import { Counter, Gauge } from 'prom-client';
import { Settings } from '../config/settings.js';
import { Database } from '../database/database.js';
import { after, msUntil, type Deadline } from '../limits/deadline.js';
import { log } from '../logging/log.js';
import { Problem } from '../problems/problem.js';
import { purge } from './purge.js';

const lastPurge = new Gauge({
  name: 'order_once_last_purge_timestamp_seconds',
  help: 'When this instance last finished a purge.',
});

const purgedKeys = new Counter({
  name: 'order_once_purged_keys_total',
  help: 'Expired keys that this instance has deleted.',
});

/** Purges on PURGE_CRON. It only frees space: a key is free once it expires, purged or not. */
@Injectable()
export class PurgeService implements OnModuleInit, BeforeApplicationShutdown {
  private running: Promise<void> | undefined;
  private stopBy: Deadline = Infinity;

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
    private readonly scheduler: SchedulerRegistry,
  ) {}

  onModuleInit(): void {
    const cronTime = this.settings.purgeCron;
    if (!cronTime) return;
    const onTick = (): void => {
      if (this.stopBy === Infinity)
        this.running ??= this.run().finally(() => (this.running = undefined));
    };
    this.scheduler.addCronJob('purge', CronJob.from({ cronTime, onTick, start: true }));
  }

  /** The scheduler does not wait for a running tick. A long purge ends between two batches. */
  async beforeApplicationShutdown(): Promise<void> {
    this.stopBy = after(this.settings.requestTimeoutMs);
    await this.running;
  }

  private async run(): Promise<void> {
    try {
      const deleted = await purge(this.database, () => msUntil(this.stopBy) > 0);
      lastPurge.setToCurrentTime();
      purgedKeys.inc(deleted);
      if (deleted > 0) log.info({ deleted }, 'purged');
    } catch (error) {
      log.error({ error: Problem.from(error).cause }, 'purge failed');
    }
  }
}

// A service as an app has it before it hears of idempotency.
import { Injectable } from '@nestjs/common';
import { OnEvent } from '@nestjs/event-emitter';
import { InjectRepository } from '@nestjs/typeorm';
import { setTimeout as sleep } from 'node:timers/promises';
import { DataSource, Repository } from 'typeorm';
import { Invoice } from './invoice.js';

export type Row = Pick<Invoice, 'tenant' | 'amount' | 'note'>;

@Injectable()
export class Ledger {
  constructor(
    @InjectRepository(Invoice) private readonly invoices: Repository<Invoice>,
    private readonly dataSource: DataSource,
  ) {}

  @OnEvent('invoice.made')
  async log(row: Row) {
    await this.invoices.countBy({ tenant: row.tenant });
    await this.invoices.save({ ...row });
  }

  /** With a QueryRunner of its own, the way that Nest's manual shows. */
  async book(row: Row, { fails = false, pauseMs = 0 } = {}) {
    const runner = this.dataSource.createQueryRunner();
    await runner.connect();
    await runner.startTransaction();
    try {
      await runner.manager.insert(Invoice, row);
      if (pauseMs) await sleep(pauseMs);
      if (fails) await runner.query('SELECT 1 / 0');
      await runner.commitTransaction();
    } catch {
      await runner.rollbackTransaction();
    } finally {
      if (runner.isTransactionActive) await runner.rollbackTransaction();
      await runner.release();
    }
  }
}

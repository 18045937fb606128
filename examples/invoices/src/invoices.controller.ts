import { Body, Controller, Headers, Post } from '@nestjs/common';
import { CurrentTransaction, Idempotent } from 'order-once-nest';
import { EntityManager } from 'typeorm';
import { Invoice, InvoiceDto } from './invoice.js';

@Controller('invoices')
export class InvoicesController {
  @Post()
  @Idempotent('create_invoice')
  create(
    @Headers('x-account') accountId: string,
    @Body() { customer, cents }: InvoiceDto,
    @CurrentTransaction() manager: EntityManager,
  ): Promise<Invoice> {
    return manager.save(manager.create(Invoice, { accountId, customer, cents }));
  }
}

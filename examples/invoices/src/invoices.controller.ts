import { Body, Controller, Headers, Post } from '@nestjs/common';
import { InjectRepository } from '@nestjs/typeorm';
import { Idempotent } from 'order-once-nest';
import { Repository } from 'typeorm';
import { Invoice, InvoiceDto } from './invoice.js';

@Controller('invoices')
export class InvoicesController {
  constructor(@InjectRepository(Invoice) private readonly invoices: Repository<Invoice>) {}

  @Post()
  @Idempotent()
  create(
    @Headers('x-account') accountId: string,
    @Body() { customer, cents }: InvoiceDto,
  ): Promise<Invoice> {
    return this.invoices.save({ accountId, customer, cents });
  }
}

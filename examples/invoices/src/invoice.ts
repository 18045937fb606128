import { IsInt, IsString, Min } from 'class-validator';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity('invoices')
export class Invoice {
  @PrimaryGeneratedColumn() id!: number;
  @Column() accountId!: string;
  @Column() customer!: string;
  @Column() cents!: number;
}

export class InvoiceDto {
  @IsString() customer!: string;
  @IsInt() @Min(1) cents!: number;
}

import { Exclude } from 'class-transformer';
import { IsInt, IsOptional, IsString } from 'class-validator';
import { Column, Entity, PrimaryGeneratedColumn } from 'typeorm';

@Entity('invoices')
export class Invoice {
  @PrimaryGeneratedColumn('uuid') id!: string;
  @Column() tenant!: string;
  @Column() amount!: number;
  @Column({ default: '' }) note!: string;
  @Column({ default: 'HIDDEN' }) @Exclude() margin!: string;
}

export class InvoiceDto {
  @IsInt() amount!: number;
  @IsOptional() @IsString() note?: string;
}

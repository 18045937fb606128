import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { OrderEvent } from '../api/types.js';

@Entity('events')
export class EventRow {
  @PrimaryColumn('uuid', { name: 'tenant_id' }) tenantId!: string;
  @PrimaryColumn('uuid', { name: 'order_id' }) orderId!: string;
  @PrimaryColumn('text') type!: OrderEvent['type'];
  @Column('uuid') id!: string;
  @Column({ type: 'bigint', insert: false }) serial!: string;
  @Column('bigint', { nullable: true }) position!: string | null;
}

import { Column, Entity, PrimaryColumn } from 'typeorm';

@Entity('erps')
export class Erp {
  @PrimaryColumn('uuid', { name: 'tenant_id' }) tenantId!: string;
  @Column('text') url!: string;
  @Column('text') secret!: string;
  @Column('bigint') position!: string;
  @Column('timestamptz', { name: 'failing_since', nullable: true }) failingSince!: Date | null;
  @Column('timestamptz', { name: 'paused_until', select: false }) pausedUntil!: Date;
}

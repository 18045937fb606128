import { Controller, Get, Req } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { Database } from '../core/postgres/database.js';
import { ApiJson, ApiProblems, objectOf } from '../http/api-docs.js';
import type { Request } from '../http/request.js';
import { after, within } from '../core/deadline.js';
import { Problem } from '../problems/problem.js';
import { confirmed } from '../core/postgres/standby.js';
import { DiskWatch } from '../telemetry/disk-watch.js';
import { Public } from '../tenants/access.js';

const PROBE_MS = 2000;
// It fails as a write would, and so has the pool look for the primary again.
const WRITABLE = `DO $$ BEGIN
  IF current_setting('transaction_read_only') = 'on' THEN RAISE read_only_sql_transaction; END IF;
END $$`;
const OK = objectOf({ status: { type: 'string', enum: ['ok'] } });

@ApiTags('Monitoring')
@Controller('health')
export class HealthController {
  /** Probes that overlap share one, so that they hold one connection while the standby is away. */
  private probing: Promise<unknown> | undefined;

  constructor(
    private readonly database: Database,
    private readonly disk: DiskWatch,
  ) {}

  @Get('live')
  @Public()
  @ApiOperation({ summary: 'Whether the process answers, whatever the database does' })
  @ApiJson(200, 'It does.', OK)
  live(): object {
    return { status: 'ok' };
  }

  @Get('ready')
  @Public()
  @ApiOperation({ summary: 'Whether this instance can take orders' })
  @ApiJson(200, 'It can.', OK)
  @ApiProblems('UNAVAILABLE')
  async ready(@Req() request: Request): Promise<object> {
    const deadline = Math.min(after(PROBE_MS), request.deadline);
    this.probing ??= this.database
      .autocommit((t) => confirmed(t, () => t.query(WRITABLE)), deadline)
      .finally(() => (this.probing = undefined));
    await within(deadline, this.probing);
    if (this.disk.full) throw Problem.unavailable("The database's disk is full.");
    return { status: 'ok' };
  }
}

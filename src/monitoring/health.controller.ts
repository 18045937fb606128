import { Controller, Get, Req } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { Database } from '../core/postgres/database.js';
import { ApiJson, ApiProblems, objectOf } from '../http/api-docs.js';
import type { Request } from '../http/request.js';
import { after } from '../core/deadline.js';
import { Problem } from '../problems/problem.js';
import { DiskWatch } from '../telemetry/disk-watch.js';
import { Public } from '../tenants/access.js';

const PROBE_MS = 2000;
const OK = objectOf({ status: { type: 'string', enum: ['ok'] } });

@ApiTags('Monitoring')
@Controller('health')
export class HealthController {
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
    const writable = await this.database.autocommit(
      (t) => t.query(`SELECT WHERE current_setting('transaction_read_only') = 'off'`),
      Math.min(after(PROBE_MS), request.deadline),
    );
    if (writable.length === 0) throw Problem.unavailable('The database is read-only.');
    if (this.disk.full) throw Problem.unavailable("The database's disk is full.");
    return { status: 'ok' };
  }
}

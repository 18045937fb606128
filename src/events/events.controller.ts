import { Controller, Get, Query } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { EventPage } from '../api/types.js';
import { Database } from '../core/postgres/database.js';
import { ApiJson, arrayOf, named, objectOf, STRING, TIME, UUID } from '../http/api-docs.js';
import { ORDER } from '../orders/order.schemas.js';
import { DEFAULT_LIMIT, PageQuery } from '../orders/page.js';
import { CurrentCaller, Requires, type Caller } from '../tenants/access.js';
import { numberEvents } from './number-events.js';
import { readFeed } from './read-feed.js';

const TYPE = { type: 'string', enum: ['order.created', 'order.cancelled'] };
const EVENT = named('Event', objectOf({ id: UUID, type: TYPE, occurredAt: TIME, order: ORDER }));
const PAGE = objectOf({ events: arrayOf(EVENT), cursor: STRING, hasMore: { type: 'boolean' } });

@ApiTags('Events')
@Controller('events')
export class EventsController {
  constructor(private readonly database: Database) {}

  @Get()
  @Requires('orders:read', ['VALIDATION_FAILED', 'CURSOR_INVALID'])
  @ApiOperation({ summary: 'Follow every event, oldest first, with no gaps' })
  @ApiJson(200, 'A page. Keep its `cursor`, even if it has no events.', PAGE)
  async listEvents(@CurrentCaller() caller: Caller, @Query() query: PageQuery): Promise<EventPage> {
    const { limit = DEFAULT_LIMIT, cursor } = query;
    const { tenantId } = caller;
    // One more than a page, so that `hasMore` is true whenever there is more.
    await this.database.forCaller(
      caller,
      (t) => t.commitWith(numberEvents(t, tenantId, limit + 1)),
      { autocommit: false },
    );
    return this.database.forCaller(caller, (t) => readFeed(t, tenantId, limit, cursor));
  }
}

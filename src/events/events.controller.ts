import { Controller, Get, Query, Req } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import type { EventPage } from '../api/types.js';
import { Database } from '../database/database.js';
import {
  ApiJson,
  arrayOf,
  INTEGER,
  named,
  objectOf,
  STRING,
  TIME,
  UUID,
} from '../http/api-docs.js';
import { Budget } from '../http/budget.js';
import { ORDER } from '../orders/order.schemas.js';
import { bytesOf, DEFAULT_LIMIT, PageQuery } from '../orders/page.js';
import { Requires, type CallerRequest } from '../tenants/access.js';
import { loadEvents } from './load-events.js';
import { numberEvents } from './number-events.js';
import { readFeed } from './read-feed.js';

const TYPE = {
  type: 'string',
  enum: ['order.created', 'order.amended', 'order.acknowledged', 'order.cancelled'],
};
const SEQUENCE = {
  ...INTEGER,
  description: '1 for `order.created`, and higher for each later event of its order.',
};
const EVENT = named(
  'Event',
  objectOf({ id: UUID, type: TYPE, sequence: SEQUENCE, occurredAt: TIME, order: ORDER }),
);
const PAGE = objectOf({ events: arrayOf(EVENT), cursor: STRING, hasMore: { type: 'boolean' } });

@ApiTags('Events')
@Controller('events')
export class EventsController {
  constructor(
    private readonly database: Database,
    private readonly budget: Budget,
  ) {}

  @Get()
  @Requires('orders:read', ['VALIDATION_FAILED', 'CURSOR_INVALID'])
  @ApiOperation({ summary: 'Follow every event, oldest first, with no gaps' })
  @ApiJson(200, 'A page. Keep its `cursor`, even if it has no events.', PAGE)
  async listEvents(@Req() request: CallerRequest, @Query() query: PageQuery): Promise<EventPage> {
    const { limit = DEFAULT_LIMIT, cursor } = query;
    const { caller } = request;
    const { tenantId } = caller;
    // One more than a page, so that `hasMore` is true whenever there is more.
    await this.database.writeFor(caller, (t) => t.commitWith(numberEvents(t, tenantId, limit + 1)));
    const { page, ...place } = await this.database.readFor(caller, (t) =>
      readFeed(t, tenantId, limit, cursor),
    );
    await this.budget.makeRoomToAnswer(request, bytesOf(page));
    return {
      events: await this.database.readFor(caller, (t) => loadEvents(t, tenantId, page)),
      ...place,
    };
  }
}

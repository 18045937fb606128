import { Injectable, type BeforeApplicationShutdown } from '@nestjs/common';
import { Interval } from '@nestjs/schedule';
import { setTimeout as sleep } from 'node:timers/promises';
import { Settings } from '../config/settings.js';
import { Database } from '../core/postgres/database.js';
import type { Transaction } from '../core/postgres/transaction.js';
import { loadEvents } from '../events/load-events.js';
import { after, endsBy } from '../core/deadline.js';
import { log } from '../telemetry/log.js';
import { Problem } from '../problems/problem.js';
import { enqueueEvents, finishAttempts, startAttempts } from './delivery-queue.js';
import type { FinishedAttempt, StartedAttempt } from './delivery-queue.js';
import { findTenantsWithWork, noteHealth, takeTurn } from './erp-store.js';
import { judgeReply } from './judge-reply.js';
import { sendEvent } from './send-event.js';

const POLL_MS = 250;
/** Calls at once to one ERP from this instance, and calls per turn while nothing gets through. */
const MAX_CALLS = 32;
const MAX_PROBES = 8;
const ENQUEUE_STEP = 250;
/** Time beyond the call's own limit in which to record its result. */
const LEASE_MARGIN_MS = 5000;

type Call = () => Promise<FinishedAttempt>;

/** Carries events to ERPs: one loop per tenant that has work, so that none waits for another. */
@Injectable()
export class CourierService implements BeforeApplicationShutdown {
  private readonly loops = new Map<string, Promise<void>>();
  private polling = false;
  private stopping = false;

  constructor(
    private readonly database: Database,
    private readonly settings: Settings,
  ) {}

  @Interval(POLL_MS)
  async poll(): Promise<void> {
    if (this.polling || this.stopping) return;
    this.polling = true;
    // An outage of the database is for readiness to report, not for four log lines a second.
    const tenantIds = await this.database.autocommit(findTenantsWithWork).catch(() => []);
    this.polling = false;
    for (const id of tenantIds.filter((tenantId) => !this.loops.has(tenantId))) {
      this.loops.set(
        id,
        this.serve(id).finally(() => this.loops.delete(id)),
      );
    }
  }

  async beforeApplicationShutdown(): Promise<void> {
    this.stopping = true;
    await Promise.all(this.loops.values());
  }

  /** Alternates between a short transaction and the calls that it started, which hold nothing. */
  private async serve(tenantId: string): Promise<void> {
    const finished: FinishedAttempt[] = [];
    let underWay = 0;
    do {
      const calls = await this.exchange(tenantId, finished.splice(0), MAX_CALLS - underWay);
      underWay += calls.length;
      const round = calls.map(async (call) => {
        finished.push(await call());
        underWay--;
      });
      // A slow call is left to go on while the next round starts.
      if (round.length > 0) await endsBy(after(POLL_MS), Promise.all(round));
      else if (underWay > 0) await sleep(POLL_MS);
    } while (underWay > 0 || finished.length > 0);
  }

  /** Records what has finished, and starts up to `room` more. */
  private async exchange(
    tenantId: string,
    finished: FinishedAttempt[],
    room: number,
  ): Promise<Call[]> {
    const work = async (transaction: Transaction): Promise<Call[]> => {
      if (finished.length > 0) {
        const healthy = finished.some(({ state }) => state === 'completed' || state === 'rejected');
        await noteHealth(transaction, tenantId, healthy);
        await finishAttempts(transaction, tenantId, finished);
      }
      return room > 0 && !this.stopping ? this.start(transaction, tenantId, room) : [];
    };
    try {
      return await this.database.inTurn('deliveries', () => this.database.transaction(work));
    } catch (error) {
      // Results that went unrecorded cost a repeat under the same key when their leases end.
      log.error({ tenantId, error: Problem.from(error).cause }, 'deliveries failed');
      return [];
    }
  }

  private async start(transaction: Transaction, tenantId: string, room: number): Promise<Call[]> {
    const erp = await takeTurn(transaction, tenantId);
    if (!erp) return [];
    const { deliveryTimeoutMs } = this.settings;
    const limit = erp.failingSince ? Math.min(room, MAX_PROBES) : room;
    await enqueueEvents(transaction, tenantId, ENQUEUE_STEP);
    const attempts = await startAttempts(
      transaction,
      tenantId,
      limit,
      deliveryTimeoutMs + LEASE_MARGIN_MS,
    );
    const events = await loadEvents(transaction, tenantId, attempts);

    return events.map((event, at) => async () => {
      const attempt = attempts[at] as StartedAttempt;
      const verdict = judgeReply(
        attempt,
        await sendEvent(erp, event, attempt, deliveryTimeoutMs),
        this.settings,
      );
      const { id: deliveryId, number, result, state } = verdict;
      const { orderId, requestId } = attempt;
      log.info(
        { tenant: erp.tenant, deliveryId, orderId, attempt: number, requestId, result, state },
        'delivery',
      );
      return verdict;
    });
  }
}

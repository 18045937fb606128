// The service plus operations that misbehave on request. Only tests load this.
import { Controller, Get, Module, Post } from '@nestjs/common';
import { AsyncLocalStorage } from 'node:async_hooks';
import { AppModule } from '../../dist/src/app.module.js';
import { connect } from '../../dist/src/cli/connect.js';
import { IdempotencyModule } from '../../dist/src/idempotency/idempotency.module.js';
import {
  CurrentAttempt,
  CurrentTransaction,
  Idempotent,
} from '../../dist/src/idempotency/idempotent.decorator.js';
import { Field } from '../../dist/src/input/field.js';
import { text } from '../../dist/src/input/text.js';
import { Problem } from '../../dist/src/problems/problem.js';
import { startService } from '../../dist/src/start-service.js';

const requestIds = new AsyncLocalStorage<string>();

class ProbeInput {
  @Field(text()) act?: string;
}

const probe = (name: string, sharesTransaction: boolean) => ({
  name,
  sharesTransaction,
  permission: 'orders:create' as const,
  input: ProbeInput,
  problems: [],
  logIdAs: 'probeId',
  prepare: (input: ProbeInput) => ({ content: input, command: input.act }),
});

async function handle(transaction, { key, command }) {
  const context = requestIds.getStore();
  const [{ xid }] = await transaction.query(
    'INSERT INTO probes VALUES ($1) RETURNING txid_current() AS xid',
    [key],
  );
  if (command === 'refuse') throw new Problem('NOT_FOUND', 'Refused after a write.');
  if (command === 'swallow') await transaction.query('SELECT 1 / 0').catch(() => undefined);
  if (command === 'swallow in TypeORM')
    await transaction.manager.query('SELECT 1 / 0').catch(() => undefined);
  if (command === 'write late')
    setImmediate(() =>
      transaction.query("INSERT INTO probes VALUES ('late')").catch(() => undefined),
    );
  return { status: 201, location: '/probes/1', body: { context, xid } };
}

@Controller('probes')
class ProbeController {
  @Post('shared')
  @Idempotent(probe('shared', true))
  shared(@CurrentTransaction() transaction, @CurrentAttempt() attempt) {
    return handle(transaction, attempt);
  }

  @Post('alone')
  @Idempotent(probe('alone', false))
  alone(@CurrentTransaction() transaction, @CurrentAttempt() attempt) {
    return handle(transaction, attempt);
  }

  @Get('unmarked')
  unmarked() {
    return { open: true };
  }
}

@Module({ imports: [AppModule, IdempotencyModule], controllers: [ProbeController] })
class ProbeModule {
  configure(consumer) {
    consumer
      .apply((request, _, next) => requestIds.run(request.id, next))
      .forRoutes(ProbeController);
  }
}

const { database, settings } = await connect({ mayCreate: false });
console.log(JSON.stringify({ url: (await startService(database, settings, ProbeModule)).url }));

// What the Nest peers share: Fastify, an API-key guard, and the service's own tables and pricing.
import { Injectable, Module, UnauthorizedException, ValidationPipe } from '@nestjs/common';
import type { CanActivate, ExecutionContext, ModuleMetadata } from '@nestjs/common';
import { APP_GUARD, NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { InjectRepository, TypeOrmModule } from '@nestjs/typeorm';
import { createHash } from 'node:crypto';
import { IsNull, Repository, type EntityManager } from 'typeorm';
import { v7 as uuid } from 'uuid';
import { EventRow } from '../../dist/src/events/event.entity.js';
import { IdempotencyKey } from '../../dist/src/operations/idempotency-key.entity.js';
import { OrderRow } from '../../dist/src/orders/order.entity.js';
import { priceOrder } from '../../dist/src/orders/pricing.js';
import { ApiKey } from '../../dist/src/tenants/api-key.entity.js';
import type { OrderDto } from './order.dto.js';

export interface ShopRequest {
  headers: Record<string, string>;
  body: unknown;
  tenantId: string;
  manager: EntityManager;
  fingerprint?: Buffer;
}

export const sha256 = (text: string): Buffer => createHash('sha256').update(text).digest();

@Injectable()
class ApiKeyGuard implements CanActivate {
  constructor(@InjectRepository(ApiKey) private readonly apiKeys: Repository<ApiKey>) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<ShopRequest>();
    const sent = request.headers['authorization']?.slice('Bearer '.length) ?? '';
    const apiKey = await this.apiKeys.findOneBy({ id: sent.slice(3, 19), revokedAt: IsNull() });
    if (!apiKey?.hash.equals(sha256(sent))) throw new UnauthorizedException();
    request.tenantId = apiKey.tenantId;
    return apiKey.permissions.includes('orders:create');
  }
}

/** Inserts an order and its event in the caller's transaction, and returns the receipt. */
export async function insertOrder(
  manager: EntityManager,
  request: ShopRequest,
  dto: OrderDto,
): Promise<object> {
  const { externalId = null, currency, total, lines, ...details } = priceOrder(dto);
  const { tenantId, headers, fingerprint = Buffer.alloc(0) } = request;
  const receipt = {
    id: uuid(),
    externalId,
    status: 'received' as const,
    currency,
    total,
    createdAt: new Date(),
  };
  const stored = {
    tenantId,
    idempotencyKey: headers['idempotency-key'],
    fingerprint,
    lines,
    details,
  };
  await manager
    .getRepository(OrderRow)
    .insert({ ...receipt, ...stored, bytes: Number(headers['content-length']) });
  await manager
    .getRepository(EventRow)
    .insert({ tenantId, orderId: receipt.id, type: 'order.created', id: uuid() });
  return receipt;
}

export async function listen({ imports = [], controllers }: ModuleMetadata): Promise<void> {
  const entities = [ApiKey, OrderRow, EventRow, IdempotencyKey];
  @Module({
    imports: [
      TypeOrmModule.forRoot({
        type: 'postgres',
        url: process.env['DATABASE_URL'],
        poolSize: 10,
        // As the service has it. By default the pool would close while the others have their rounds.
        extra: { idleTimeoutMillis: 60_000 },
        entities,
      }),
      TypeOrmModule.forFeature([ApiKey]),
      ...imports,
    ],
    controllers,
    providers: [{ provide: APP_GUARD, useClass: ApiKeyGuard }],
  })
  class PeerModule {}

  const app = await NestFactory.create(PeerModule, new FastifyAdapter({ bodyLimit: 2 ** 21 }));
  app.useGlobalPipes(
    new ValidationPipe({ transform: true, whitelist: true, forbidNonWhitelisted: true }),
  );
  await app.listen(Number(process.env['PORT']), '127.0.0.1');
}

// Boots the service as a Nest developer's test would, twice over, and sends each app one order.
import { NodeAdapter } from '@nestjs/platform-node';
import { Test } from '@nestjs/testing';
import request from 'supertest';
import { AppModule } from '../../dist/src/app.module.js';

const [apps, results] = [[], []];
while (apps.length < 2) {
  const module = await Test.createTestingModule({ imports: [AppModule] }).compile();
  apps.push(await module.createNestApplication(new NodeAdapter()).init());
}
for (const app of apps) {
  const api = request(app.getHttpServer());
  const { status } = await api
    .post('/orders')
    .set({ Authorization: `Bearer ${process.env.API_KEY}`, 'Idempotency-Key': 'k' })
    .send({ currency: 'GBP', lines: [{ sku: 'A', quantity: 1, unitPrice: 1 }] });
  const { text } = await api.get('/metrics').set('Authorization', 'Bearer t');
  results.push({ status, counted: text.match(/outcome="\w+"\} [1-9]/g).join() });
}
for (const app of apps) await app.close();
console.log(JSON.stringify(results));

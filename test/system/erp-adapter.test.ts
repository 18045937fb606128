import { resolve } from 'node:path';
import { cleanUp, launch } from '../support/processes.js';

afterAll(cleanUp);

test('the ERP adapter example books each order once, and its numbers come back', async () => {
  const { output, exited } = launch([resolve('examples/erp-adapter/start.js')], {});
  expect(await exited).toBe(0);
  expect(output.stdout.trim().split('\n')).toEqual([
    'An order: accepted, SO-5001',
    'Its amendment: accepted, SO-5001',
    'Its cancellation: accepted, SO-5001',
    'An order with a wrong SKU: rejected, Item PLAET-1 not found',
    'Its correction: accepted, SO-5002',
    'An order while the ERP is slow: accepted, SO-5003',
    expect.stringMatching(/^That took [2-9] attempts/),
    '',
    'The ERP has:',
    'SO-5001  3 x MUG-1, cancelled',
    'SO-5002  1 x PLATE-1',
    'SO-5003  2 x MUG-1',
  ]);
});

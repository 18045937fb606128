// What the parts of bench:scale stand on: one PostgreSQL, and a fresh service for each.
import { MAIN } from '../test/support/processes.js';
import { startProxy } from '../test/support/proxy.js';
import { startRig } from '../test/support/rig.js';
import { load, median, type Round } from './load.js';
import { headersOf, sampleOrders, single } from './orders.js';

export const rig = await startRig(1002);
export const [{ apiKey, tenant }, other] = rig.tenants;
export const small = sampleOrders(3);
export const show = (name: string, value: number, unit: string) =>
  console.log(name.padEnd(58), `${value >= 100 ? Math.round(value) : value.toFixed(2)} ${unit}`);

export async function start(name: string, flags: string[] = [], delayMs = 0) {
  const database = await rig.database(name);
  const env = { DATABASE_URL: database.url, PURGE_CRON: 'off' };
  const distant = delayMs ? { DATABASE_URL: (await startProxy(database.url, delayMs)).url } : {};
  const service = await rig.serve({ ...env, ...distant }, [...flags, MAIN, 'serve']);
  const get = async (path: string) =>
    (await fetch(service.url + path, { headers: headersOf(apiKey) })).json();
  const create = (seconds = 2, bearer = apiKey) =>
    load(service.url, 64, seconds, () => single(bearer, small));
  await create(4, other.apiKey);
  return { ...service, sql: database.sql, env, get, create };
}

/** The median rate of `a` over that of `b`, in alternating rounds after one to warm up. */
export async function ratio(a: () => Promise<Round>, b: () => Promise<Round>) {
  const rounds: Round[][] = [];
  while (rounds.length < 8) rounds.push([await a(), await b()]);
  const rate = (side: number) => median(rounds.slice(1).map((round) => round[side].perSecond));
  return rate(0) / rate(1);
}

export async function timed(work: () => Promise<unknown>) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

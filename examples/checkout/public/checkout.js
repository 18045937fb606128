import { OrderOnceClient } from 'order-once/client';
import './lose-response.js';
import { isOpen, load, save, saveIntent } from './store.js';
import { draw, form, readDetails } from './view.js';

const TIMEOUT_MS = 5000;

async function post(path, body) {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(path, { method: 'POST', body: JSON.stringify(body), signal });
  if (!response.ok) throw new Error(`The shop answered ${response.status}`);
  return response.json();
}

const client = new OrderOnceClient({
  url: SERVICE_URL,
  token: async ({ key }) => (await post('/tokens', { key })).token,
  retry: { baseMs: 1500, maxMs: 3000, attemptTimeoutMs: TIMEOUT_MS, maxTotalMs: 15_000 },
  // A settled intent stays stored too, as the confirmation.
  store: { save: saveIntent, load() {}, remove() {}, list: () => [] },
  onChange(intent) {
    saveIntent(intent);
    draw(load());
  },
});

/** One step at a time, and a failed one can be tried again. Tabs need no lock: the key keeps them to one order. */
let [busy, failed] = [];
async function step(work) {
  if (busy) return;
  [busy, failed] = [true, undefined];
  await work().catch((error) => (failed = { error, retry: () => step(work) }));
  busy = false;
  draw(load(), failed);
}

/** An open intent goes again as it is, with its key and its bytes. */
async function resume() {
  if (isOpen(load())) await client.resume(load().intent);
}

async function send(details) {
  const { key, order, intent } = load();
  if (intent && intent.state !== 'rejected') return resume();
  await client.createOrder({ ...order, ...details }, { key });
}

/** Only a cart that is known to be ordered is ever replaced. A new key means a new order. */
async function begin(replacing) {
  const next = await post('/checkouts');
  if (load()?.key === replacing) save(next);
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  const details = readDetails();
  if (details) void step(() => send(details));
});
const check = () => void step(resume);
document.querySelector('#check').addEventListener('click', check);
document.querySelector('#again').addEventListener('click', () => {
  const { key, intent } = load();
  if (intent && !isOpen(load())) void step(() => begin(key));
});
window.addEventListener('online', () => (failed ? failed.retry() : check()));

// A tab that is sending stores each attempt. If it falls silent, it has been closed or put to sleep.
let silence;
window.addEventListener('storage', () => {
  draw(load(), failed);
  clearTimeout(silence);
  if (load()?.intent?.state === 'pending') silence = setTimeout(check, TIMEOUT_MS + 1000);
});

draw(load());
void step(() => (load() ? resume() : begin()));

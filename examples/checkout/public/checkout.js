import { OrderOnceClient } from 'order-once/client';
import './lose-response.js';
import { draw, form, readDetails } from './view.js';

async function post(path, body) {
  const response = await fetch(path, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`The shop answered ${response.status}`);
  return response.json();
}

// The one state that the page is drawn from: {key, order, intent}. It lives in localStorage, so a
// reload or a second tab carries on with the same key, and shows what was really sent.
const load = () => JSON.parse(localStorage.getItem('checkout'));
function save(checkout) {
  localStorage.setItem('checkout', JSON.stringify(checkout));
  draw(checkout);
}

const saveIntent = (intent) => save({ ...load(), intent });
const intentIn = (...states) => [load()?.intent].find((intent) => states.includes(intent?.state));

const client = new OrderOnceClient({
  url: SERVICE_URL,
  token: async ({ key }) => (await post('/tokens', { key })).token,
  retry: { baseMs: 1500, maxTotalMs: 15_000 },
  // A settled intent stays too, as the confirmation.
  store: {
    save: saveIntent,
    load: () => intentIn('pending', 'unresolved'),
    remove() {},
    list: () => [],
  },
  onChange: saveIntent,
});

/** One tab and one click at a time. The key would keep it to one order anyway. */
function inTurn(work) {
  navigator.locks.request('checkout', work).then(
    () => draw(load()),
    (error) => draw(load(), { error, retry: () => inTurn(work) }),
  );
}

/** An open intent goes again as it is, with its key and its bytes. */
async function resume(...states) {
  const open = intentIn(...states);
  if (open) await client.resume(open);
}

async function send(details) {
  const { key, order, intent } = load();
  if (intent && intent.state !== 'rejected') return resume('pending', 'unresolved');
  await client.createOrder({ ...order, ...details }, { key });
}

/** Only a confirmed checkout is ever replaced. A new key means a new order. */
async function begin(replacing) {
  if (load()?.key === replacing) save(await post('/checkouts'));
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  const details = readDetails();
  if (details) inTurn(() => send(details));
});
const check = () => inTurn(() => resume('pending', 'unresolved'));
document.querySelector('#check').addEventListener('click', check);
document.querySelector('#again').addEventListener('click', () => {
  const confirmed = intentIn('completed');
  if (confirmed) inTurn(() => begin(confirmed.key));
});
window.addEventListener('online', check);

// The tab that is sending holds the turn. If the intent is still pending when that comes to this
// one, that tab has been closed.
window.addEventListener('storage', () => {
  draw(load());
  if (intentIn('pending')) inTurn(() => resume('pending'));
});

draw(load());
inTurn(() => (load() ? resume('pending', 'unresolved') : begin()));

import { localStorageStore, OrderOnceClient } from 'order-once/client';
import './lose-response.js';
import { form, showCart, showState } from './view.js';

async function post(path, body) {
  const response = await fetch(path, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`The shop answered ${response.status}`);
  return response.json();
}

// The checkout lives in localStorage, so that a reload or a second tab carries on with its key.
const load = () => JSON.parse(localStorage.getItem('checkout'));
const save = (checkout) => localStorage.setItem('checkout', JSON.stringify(checkout));

const store = localStorageStore();
const client = new OrderOnceClient({
  url: SERVICE_URL,
  store,
  token: async ({ key }) => (await post('/tokens', { key })).token,
  retry: { baseMs: 1500, maxTotalMs: 15_000 },
  onChange({ key, state, attempts, status, receipt, problem, replayed }) {
    const checkout = load();
    if (checkout?.key !== key || checkout.outcome?.state === 'completed') return;
    const unanswered = attempts > 1 || status !== undefined;
    save({ ...checkout, outcome: { state, unanswered, receipt, problem, replayed } });
    showState(load().outcome);
  },
});

/** One tab and one click at a time. The key would keep it to one order anyway. */
const inTurn = (work) => void navigator.locks.request('checkout', work);

/** An open intent goes again as it is, with its key and its bytes. */
async function resume() {
  const open = store.load(load().key);
  return open && client.resume(open);
}

async function send() {
  if (await resume()) return;
  const { key, order, outcome } = load();
  if (outcome?.state === 'completed') return show();
  const { name, email, line1, city, country } = Object.fromEntries(new FormData(form));
  const shopper = { customer: { name, email }, shippingAddress: { line1, city, country } };
  await client.createOrder({ ...order, ...shopper }, { key });
}

/** Only a confirmed checkout is ever replaced. A new key means a new order. */
async function buyAgain() {
  if (load().outcome?.state === 'completed') save(await post('/checkouts'));
  show();
}

function show() {
  showCart(load().order);
  showState(load().outcome);
}

form.addEventListener('submit', (event) => {
  event.preventDefault();
  inTurn(send);
});
document.querySelector('#check').addEventListener('click', () => inTurn(resume));
document.querySelector('#again').addEventListener('click', () => inTurn(buyAgain));
window.addEventListener('online', () => inTurn(resume));
window.addEventListener('storage', ({ key }) => key === 'checkout' && load() && show());

if (load()) show();
inTurn(async () => {
  if (!load()) save(await post('/checkouts'));
  show();
  await resume();
});

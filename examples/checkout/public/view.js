// Everything goes in as textContent, so what a shopper types is never read as markup.
import { wordsFor, wordsForTrouble } from './words.js';

const $ = (selector) => document.querySelector(selector);
const money = (amount, currency) =>
  new Intl.NumberFormat('en-GB', { style: 'currency', currency }).format(amount);

export const form = $('form');
const inputs = [...form.querySelectorAll('input')];

// A button that has just appeared may be where the last one was, under a double click's second half.
const SETTLE_MS = 700;
let [drawn, settling, used] = [];
for (const type of ['click', 'submit']) form.addEventListener(type, () => (used = true));
form.addEventListener('input', ({ target }) => target.validity.valid && showHint(target, false));

/** Shows a checkout. `trouble` is a step that failed in this tab, and the way to try it again. */
export function draw(checkout, trouble) {
  const { key, order, intent } = checkout ?? {};
  const sent = intent && JSON.parse(intent.body);
  const words = trouble ? wordsForTrouble(trouble.error) : wordsFor(checkout, sent, money);
  const editable = Boolean(order) && !trouble && (!intent || words.look === 'rejected');
  const view = JSON.stringify([key, intent?.body, words]);
  $('#retry').onclick = trouble?.retry;
  if (view === drawn) return;

  if (order) drawCart(order);
  for (const input of sent ? inputs : []) {
    input.value = { ...sent.customer, ...sent.shippingAddress }[input.name] ?? '';
  }
  $('fieldset').disabled = !editable;
  $('#status').className = words.look;
  $('#heading').textContent = words.heading;
  $('#text').textContent = words.text;
  $('#place').hidden = !editable;
  $('#check').hidden = intent?.state !== 'unresolved' || Boolean(trouble);
  $('#again').hidden = !words.ordered;
  $('#retry').hidden = !trouble;

  const errors = intent?.problem?.errors ?? [];
  const refused = ({ name }) => errors.some(({ pointer }) => pointer.endsWith(`/${name}`));
  const first = mark(refused);
  // Focus follows what the shopper has set off. A tab that only watches keeps its own.
  // It never goes to a field that is right, where a second Enter would place the order unseen.
  if (used) (first ?? $(words.heading ? '#status' : 'h1')).focus();
  if (used || intent) holdButtons();
  drawn = view;
}

/** What the shopper has typed, or nothing if a field needs another look. */
export function readDetails() {
  for (const input of inputs) input.value = input.value.trim();
  const first = mark((input) => !input.validity.valid);
  if (first) return first.focus();
  const { name, email, line1, city, country } = Object.fromEntries(new FormData(form));
  return { customer: { name, email }, shippingAddress: { line1, city, country } };
}

/** Shows its hint beside each bad field, and gives the first. */
function mark(isBad) {
  for (const input of inputs) showHint(input, isBad(input));
  return inputs.find(isBad);
}

function showHint(input, isBad) {
  input.ariaInvalid = isBad;
  $(`#${input.name}-hint`).textContent = isBad ? input.dataset.hint : '';
}

function holdButtons() {
  const hold = (held) => form.querySelectorAll('button').forEach((button) => (button.inert = held));
  hold(true);
  clearTimeout(settling);
  settling = setTimeout(hold, SETTLE_MS, false);
}

function drawCart({ lines, adjustments, currency }) {
  const rows = [
    ...lines.map((line) => [`${line.quantity} × ${line.name}`, line.quantity * line.unitPrice]),
    ...adjustments.map((adjustment) => ['Shipping', Number(adjustment.amount)]),
  ];
  rows.push(['Total', rows.reduce((sum, [, amount]) => sum + amount, 0)]);
  $('#cart').replaceChildren();
  for (const [name, amount] of rows) {
    const row = $('#cart').insertRow();
    row.insertCell().textContent = name;
    row.insertCell().textContent = money(amount, currency);
  }
}

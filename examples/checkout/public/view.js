// Everything goes in as textContent, so what a shopper types is never read as markup.
const $ = (selector) => document.querySelector(selector);
const money = (amount, currency) =>
  new Intl.NumberFormat('en-GB', { style: 'currency', currency }).format(amount);

export const form = $('form');

export function showCart({ lines, adjustments, currency }) {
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

/** The look, the heading and the text for each state of the intent. */
function wordsFor({ state, unanswered, receipt, replayed, problem }, field) {
  if (state === 'completed') {
    const found = replayed ? ' The retry found the order that your first attempt had made.' : '';
    return [
      'confirmed',
      'Order confirmed',
      `Order ${receipt.id}, ${money(receipt.total, receipt.currency)}.${found}`,
    ];
  }
  if (state === 'unresolved') {
    return [
      'unresolved',
      'Not confirmed yet',
      'Your order may have gone through, so please do not order again. Checking again is safe.',
    ];
  }
  if (state === 'pending') {
    return unanswered
      ? [
          'waiting',
          'Awaiting confirmation',
          'No answer yet. We keep asking, and you will not get a second order.',
        ]
      : ['waiting', 'Sending your order', 'This takes a moment.'];
  }
  if (problem?.original || problem?.orderId) {
    return [
      'unresolved',
      'This cart has been ordered already',
      'It went through with other details. Please contact us to change them.',
    ];
  }
  const reason = field
    ? `${field.labels[0].textContent.trim()} ${problem.errors[0].message}.`
    : problem?.detail;
  return ['rejected', 'Your order was not placed', reason];
}

export function showState(outcome) {
  const field = form.elements.namedItem(outcome?.problem?.errors?.[0].pointer.split('/').at(-1));
  const [look, heading, text] = outcome ? wordsFor(outcome, field) : [''];
  const editable = !outcome || look === 'rejected';
  $('#status').className = look;
  $('#heading').textContent = heading;
  $('#text').textContent = text;
  $('#recipient').textContent =
    look === 'confirmed' && form.elements.name.value ? `For ${form.elements.name.value}` : '';
  $('fieldset').disabled = !editable;
  $('#place').hidden = !editable;
  $('#check').hidden = outcome?.state !== 'unresolved';
  $('#again').hidden = look !== 'confirmed';
  for (const input of form.elements) input.ariaInvalid = input === field;
  if (outcome) (field ?? $('#status')).focus();
}

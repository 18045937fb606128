// The one state that the page is drawn from: {key, order, intent}. It is kept in localStorage too, so
// that a reload or a second tab carries on with the same key, and shows what was really sent.
const NAME = 'example-shop:checkout';
let checkout;

export const isOpen = (each) => ['pending', 'unresolved'].includes(each?.intent?.state);
const isConfirmed = (each) => each?.intent?.state === 'completed';

/** Takes over what another tab has stored. If storage has been cleared, this tab still knows. */
export function load() {
  try {
    const stored = JSON.parse(localStorage.getItem(NAME));
    // No other tab's attempt takes a confirmation back.
    if (isConfirmed(checkout) && stored.key === checkout.key && !isConfirmed(stored))
      save(checkout);
    else if (stored.key && stored.order.lines) checkout = stored;
  } catch {
    // There is nothing to take over. If storage is blocked, `save` says so.
  }
  return checkout;
}

export function save(next) {
  localStorage.setItem(NAME, JSON.stringify(next));
  checkout = next;
}

/** A tab that has been asleep may report on a checkout that is over. */
export function saveIntent(intent) {
  if (load().key === intent.key && !isConfirmed(checkout)) save({ ...checkout, intent });
}

// The demonstration's switch, which a real shop leaves out: the order arrives, its answer does not.
const realFetch = window.fetch;
const lose = document.querySelector('#lose');

window.fetch = async (url, options) => {
  const response = await realFetch(url, options);
  if (!lose.checked || !url.endsWith('/orders')) return response;
  lose.checked = false;
  throw new TypeError('The response was lost on purpose');
};

// Calls the ERP, and logs in by OAuth2 client credentials (RFC 6749, section 4.4).
const TIMEOUT_MS = 60_000;

/** Gives a function that makes one call. It throws for all but a success or a refusal. */
export function erpClient({ url, clientId, clientSecret }) {
  let token;

  async function logIn() {
    const credentials = [clientId, clientSecret].map(encodeURIComponent).join(':');
    const response = await fetch(`${url}/oauth/token`, {
      method: 'POST',
      headers: { Authorization: `Basic ${btoa(credentials)}` },
      body: new URLSearchParams({ grant_type: 'client_credentials' }),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (!response.ok) throw new Error(`The ERP's login answered ${response.status}`);
    return (await response.json()).access_token;
  }

  return async function call(method, path, body, headers) {
    const send = () =>
      fetch(url + path, {
        method,
        headers: {
          Authorization: `Bearer ${token}`,
          'Content-Type': 'application/json',
          ...headers,
        },
        body: JSON.stringify(body),
        signal: AbortSignal.timeout(TIMEOUT_MS),
      });
    token ??= await logIn();
    let response = await send();
    if (response.status === 401) {
      token = await logIn();
      response = await send();
    }
    const { ok, status } = response;
    if (!ok && status !== 417) throw new Error(`The ERP answered ${status} to ${method}`);
    return { status, body: await response.json() };
  };
}

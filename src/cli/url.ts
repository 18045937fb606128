/** The value of `--url`. */
export function httpUrl(typed: string): string {
  const url = URL.canParse(typed) ? new URL(typed) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new Error('--url must start with http:// or https://');
  }
  if (url.username || url.password) throw new Error('--url must not hold a user name or password');
  return url.href;
}

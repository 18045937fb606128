// Every index of orders starts with the tenant. On a young table, or with many small tenants, the
// planner rates them all alike and may walk a tenant's whole primary key for each order. Asking
// for the order of the right index rules the others out; with `=` that request would be dropped.

/** SQL from FROM on, for the order of the tenant `$1` that has an externalId. */
export const byExternalId = (externalId: string): string => `
  FROM orders WHERE tenant_id = $1 AND external_id BETWEEN ${externalId} AND ${externalId}
  ORDER BY external_id LIMIT 1`;

/** The same for the orders that a key has made. `condition` narrows them. */
export const byKey = (key: string, condition: string = 'true'): string => `
  FROM orders WHERE tenant_id = $1 AND idempotency_key BETWEEN ${key} AND ${key} AND ${condition}
  ORDER BY idempotency_key`;

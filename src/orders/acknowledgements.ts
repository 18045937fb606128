// SQL that reads acknowledgements, for the tenant `$1`.

/** The version under which the acknowledgement of a cancellation is stored. */
export const CANCELLATION = 0;

/** How many an order has had. `condition` narrows their events, which are `counted`. */
export const countAcknowledgements = (orderId: string, condition: string = 'true'): string => `(
  SELECT count(*)::integer FROM (
    SELECT FROM events AS counted WHERE counted.tenant_id = $1 AND counted.order_id = ${orderId}
      AND counted.type = 'order.acknowledged' AND ${condition} ORDER BY counted.serial) each)`;

/**
 * The columns `acknowledgement` and `cancelAcknowledgement` of a row of `orders`, as the row `of` names
 * them. With `count`, they are as they were when the order had had that many.
 */
export function acknowledgementsOf(of: string, count?: string): string {
  const one = (version: string, outcome: string): string => {
    const from = (table: string): string => `
      SELECT json_strip_nulls(json_build_object('version', nullif(version, ${CANCELLATION}),
        'outcome', outcome, 'reference', reference, 'reason', reason, 'at', recorded_at))
      FROM ${table} WHERE (tenant_id, order_id, version, outcome) = ($1, orders.id, ${version}, ${outcome})`;
    const replaced = count
      ? `${from('replaced_acknowledgements')} AND replaced_after >= ${count} ORDER BY replaced_after LIMIT 1`
      : 'NULL';
    return `CASE WHEN ${outcome} IS NOT NULL THEN coalesce((${replaced}), (${from('acknowledgements')})) END`;
  };
  return `${one(`${of}.ack_version`, `${of}.ack_outcome`)} AS acknowledgement,
    ${one(`${CANCELLATION}`, `${of}.cancel_ack_outcome`)} AS "cancelAcknowledgement"`;
}

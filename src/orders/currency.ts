import currencies from 'currency-codes';

// The package gives 0 for "not applicable" too: metals, units of account, XTS and XXX. Among the
// X codes, only these three francs really have whole units.
const FRANCS = ['XAF', 'XOF', 'XPF'];

/** ISO 4217's minor units, by code. A code must never leave: a retry of its order would be refused. */
export const MINOR_UNITS: ReadonlyMap<string, number> = new Map([
  ...currencies.data
    .filter(({ code, digits }) => digits > 0 || !code.startsWith('X') || FRANCS.includes(code))
    .map(({ code, digits }): [string, number] => [code, digits]),
  // Newer than the package's list.
  ['XCG', 2],
  ['XAD', 2],
]);

type Results = Record<string, { ratio: number; contenders: Record<string, { perSecond: number }> }>;

const COLOURS = ['#0f766e', '#94a3b8', '#cbd5e1'];

/** One group of bars per workload, each scaled to its own fastest contender. */
export function drawChart(results: Results, names: string[]): string {
  const legend = names.map(
    (name, at) =>
      `<rect x="${110 + at * 160}" y="42" width="12" height="12" fill="${COLOURS[at]}"/><text x="${128 + at * 160}" y="52">${name}</text>`,
  );
  const groups = Object.entries(results).flatMap(([workload, { ratio, contenders }], group) => {
    const top = 74 + group * 66;
    // Ours and the peers come first.
    const rates = Object.values(contenders)
      .map(({ perSecond }) => perSecond)
      .slice(0, names.length);
    const fastest = Math.max(...rates);
    const bars = rates.map((perSecond, at) => {
      const [y, width] = [top + at * 17, Math.round((perSecond / fastest) * 520)];
      return `<rect x="110" y="${y}" width="${width}" height="14" fill="${COLOURS[at]}"/><text x="${116 + width}" y="${y + 11}">${perSecond.toLocaleString('en')}</text>`;
    });
    return [
      `<text x="20" y="${top + 19}" font-weight="bold">${workload}</text><text x="20" y="${top + 36}">${ratio.toFixed(1)}×</text>`,
      ...bars,
    ];
  });
  const height = 76 + Object.keys(results).length * 66;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="700" height="${height}" font-family="sans-serif" font-size="12">`,
    `<rect width="700" height="${height}" fill="white"/>`,
    '<text x="20" y="26" font-size="15" font-weight="bold">Orders a second, and the ratio to the faster peer</text>',
    ...legend,
    ...groups,
    '</svg>\n',
  ].join('\n');
}

export interface Panel {
  title: string;
  rows: { label: string; ours: number; peer: number; peerName: string }[];
}

const [LABELS, PANEL, BARS, TOP, ROW, BAR] = [110, 380, 220, 62, 40, 14];
const [OURS, PEER] = ['#0969da', '#8c959f'];

function text(x: number, y: number, words: string, attributes = ''): string {
  return `<text x="${x.toFixed(0)}" y="${y}"${attributes}>${words}</text>`;
}

function bar(x: number, y: number, length: number, colour: string, words: string): string {
  const rect = `<rect x="${x}" y="${y}" width="${length.toFixed(1)}" height="${BAR}" fill="${colour}"/>`;
  return rect + text(x + length + 5, y + 11, words);
}

function drawPanel({ title, rows }: Panel, x: number): string[] {
  return [
    text(x, TOP - 12, title, ' font-weight="bold"'),
    ...rows.flatMap(({ ours, peer, peerName }, at) => {
      const [y, scale] = [TOP + at * ROW, BARS / Math.max(ours, peer)];
      const lost = ours >= peer ? ' (lost)' : '';
      return [
        bar(x, y, ours * scale, OURS, `${ours.toFixed(1)} tensorcat${lost}`),
        bar(x, y + BAR + 2, peer * scale, PEER, `${peer.toFixed(1)} ${peerName}`),
      ];
    }),
  ];
}

/** Panels side by side, with a pair of bars for each case. It has its own background, for dark pages. */
export function pairedBars(title: string, panels: Panel[]): string {
  const labels = panels[0]!.rows.map(({ label }) => label);
  const [width, height] = [LABELS + panels.length * PANEL, TOP + labels.length * ROW];
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${height}" viewBox="0 0 ${width} ${height}" font-family="system-ui, sans-serif" font-size="12" fill="#1f2328" role="img">`,
    `<title>${title}</title>`,
    `<rect width="${width}" height="${height}" rx="6" fill="#ffffff"/>`,
    text(12, 24, title, ' font-size="14"'),
    ...labels.map((label, at) =>
      text(LABELS - 10, TOP + at * ROW + 19, label, ' text-anchor="end"'),
    ),
    ...panels.flatMap((panel, at) => drawPanel(panel, LABELS + at * PANEL)),
    '</svg>\n',
  ].join('\n');
}

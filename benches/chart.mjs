// Draws overheads as bars: a panel for each measure, a group for each module, a colour for each tool.

const COLOURS = ['#9aa0a6', '#1a66c2', '#e08a1e'];
const [PANEL, LABELS, BAR, GAP, TOP, LONGEST] = [370, 70, 14, 14, 62, 300];

/** `panels` holds each one's title, and for each module each tool's overhead. */
export function chart(modules, tools, panels) {
  const group = BAR * tools.length + GAP;
  const scale = LONGEST / Math.max(...panels.flatMap(([, values]) => values.flat()));
  const legend = tools.map((tool, index) => {
    const x = LABELS + 110 * index;
    return `<rect x="${x}" y="10" width="12" height="12" fill="${COLOURS[index]}"/><text x="${x + 17}" y="20">${tool}</text>`;
  });
  const names = modules.map((name, row) => `<text x="${LABELS - 8}" y="${TOP + row * group + 25}" text-anchor="end">${name}</text>`);
  const bars = panels.flatMap(([title, values], panel) => {
    const x = LABELS + panel * PANEL;
    const bar = (value, row, tool) => {
      const [y, width] = [TOP + row * group + tool * BAR, Math.max(1, Math.round(value * scale))];
      return `<rect x="${x}" y="${y}" width="${width}" height="${BAR - 2}" fill="${COLOURS[tool]}"/>`
        + `<text x="${x + width + 4}" y="${y + 10}" font-size="11">${(value * 100).toFixed(0)}%</text>`;
    };
    return [`<text x="${x}" y="${TOP - 12}" font-weight="bold">${title}</text>`, ...values.flatMap((row, index) => row.map((value, tool) => bar(value, index, tool)))];
  });
  const size = `width="${LABELS + PANEL * panels.length}" height="${TOP + group * modules.length}"`;
  const start = `<svg xmlns="http://www.w3.org/2000/svg" ${size} font-family="sans-serif" font-size="13" fill="#202124">`;
  return [start, `<rect ${size} fill="#fff"/>`, ...legend, ...names, ...bars, '</svg>\n'].join('\n');
}

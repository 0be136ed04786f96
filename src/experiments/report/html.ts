import { groupBy } from "../../core/arrays.js";
import { escapeHtml, filledColumns, show } from "./cells.js";
import { curveChart, intervalChart, swatch } from "./charts.js";
import type { Report } from "./data.js";
import type { Table } from "./tables.js";

const STYLE = `
:root { color-scheme: light dark; font: 15px/1.45 system-ui, sans-serif }
body { max-width: 1120px; margin: 2rem auto; padding: 0 1rem }
h2, summary { font-size: 1.15rem; font-weight: 600; margin: 2rem 0 .25rem }
h1, li { overflow-wrap: anywhere }
p { margin: .25rem 0 .75rem; max-width: 80ch; opacity: .8 }
.scroll { overflow-x: auto }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums }
th, td { padding: .3rem .6rem; text-align: right; border-bottom: 1px solid #8884 }
th { vertical-align: bottom }
td { white-space: nowrap }
.text { text-align: left }
.charts { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 440px), 1fr)); gap: 1rem 2rem }
.legend span { margin-right: 1.25rem; white-space: nowrap }
figure { margin: 0 }
figcaption { font-weight: 600; margin-bottom: .25rem }
svg text { font-size: 12px; fill: currentColor }
.grid { stroke: #8884 }
.zero { stroke: currentColor }`;

function section(table: Table): string {
  const columns = filledColumns(table);
  const line = (tag: string, text: (column: (typeof columns)[number]) => string) =>
    `<tr>${columns.map((column) => `<${tag} class="${column.format}">${escapeHtml(text(column))}</${tag}>`).join("")}</tr>`;
  const rows = table.rows.map((row) => line("td", ({ index, format }) => show(row[index], format)));
  const body = `<p>${escapeHtml(table.caption)}</p><div class="scroll"><table>${line("th", ({ name }) => name)}\n${rows.join("\n")}</table></div>`;
  return table.isDetail
    ? `<details><summary>${table.title}</summary>${body}</details>`
    : `<h2>${table.title}</h2>${body}`;
}

function charts(title: string, caption: string, figures: readonly string[]): string {
  if (figures.length === 0) return "";
  return `<h2>${title}</h2><p>${caption}</p><div class="charts">${figures.join("\n")}</div>`;
}

function gains({ arms }: Report): string {
  const bars = arms.flatMap(({ name, gains }, arm) =>
    gains.flatMap(({ view, difference: value, interval }) =>
      value !== null && interval ? [{ view, arm, name, value, interval }] : [],
    ),
  );
  const figures = [...groupBy(bars, ({ view }) => view)].map(([view, own]) =>
    intervalChart(view, own),
  );
  const caption =
    "The last snapshot's mean score less the first's, with its 95% interval, over all of an arm's runs.";
  return charts("Gains", caption, figures);
}

function curves({ arms }: Report): string {
  const lines = arms.flatMap(({ name, curves }, arm) =>
    curves.map(({ view, points }) => ({
      view,
      arm,
      name,
      marks: points.flatMap(
        ({ train_tasks_seen: x, mean_score: value, score_interval: interval }, index) =>
          value !== null && interval ? [{ x: x ?? index, value, interval }] : [],
      ),
    })),
  );
  const figures = [...groupBy(lines, ({ view }) => view)].map(([view, own]) =>
    curveChart(view, "train tasks seen", own),
  );
  const legend = arms
    .map(({ name }, arm) => `<span>${swatch(arm)} ${escapeHtml(name)}</span>`)
    .join(" ");
  const caption = `Mean scores with 95% bands. Bands may overlap where the paired comparison is clear.<br><span class="legend">${legend}</span>`;
  return charts("Curves", caption, figures);
}

/** One file that loads nothing and runs nothing. */
export function toHtml(report: Report, tables: readonly Table[]): string {
  const [verdicts = "", ...others] = tables.filter(({ rows }) => rows.length > 0).map(section);
  const notes = report.notes.map((note) => `<li>${escapeHtml(note)}</li>`).join("");
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${escapeHtml(report.title)}</title>
<style>${STYLE}</style>
<h1>${escapeHtml(report.title)}</h1>
${[verdicts, notes && `<h2>Notes</h2><ul>${notes}</ul>`, gains(report), curves(report), ...others].join("\n")}
</html>
`;
}

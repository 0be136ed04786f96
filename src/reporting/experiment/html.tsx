import { readFileSync } from "node:fs";
import { renderToString } from "preact-render-to-string";
import { Section, TableSection } from "../figures/layout.js";
import { filledColumns, plain, show } from "./cells.js";
import { Curves, Gains, sampleInWords } from "./charts.js";
import type { ExperimentReport } from "./data.js";
import type { ReportCell, Table as TableData } from "./tables.js";

const STYLE = new URL("../figures/figures.css", import.meta.url);

function section(table: TableData) {
  const columns = filledColumns(table).map(({ name, format, index }) => ({
    name: plain(name),
    cell: (row: readonly ReportCell[]) => show(row[index], format),
    ...(format !== "text" && { kind: "number" as const }),
  }));
  const { title, caption, isDetail, rows } = table;
  return (
    <TableSection title={title} hint={caption} isFolded={isDetail} rows={rows} columns={columns} />
  );
}

function curves({ arms }: ExperimentReport) {
  const lines = arms.flatMap(({ name, curves }, look) =>
    curves.map(({ view, points }) => ({
      view,
      look,
      name,
      points: points.flatMap((values, index) => {
        const { train_tasks_seen: x, mean_score: y, score_interval: interval } = values;
        return y !== null && interval
          ? [{ x: x ?? index, y, interval, sample: sampleInWords(values) }]
          : [];
      }),
    })),
  );
  return <Curves hint="Mean scores over all of an arm's runs, with 95% bands." lines={lines} />;
}

/** One file that loads nothing and runs nothing. */
export function toHtml(report: ExperimentReport, tables: readonly TableData[]): string {
  const title = plain(report.title);
  const [verdicts, ...others] = tables.filter(({ rows }) => rows.length > 0).map(section);
  const page = renderToString(
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta
          http-equiv="Content-Security-Policy"
          content="default-src 'none'; style-src 'unsafe-inline'"
        />
        <title>{title}</title>
        <style dangerouslySetInnerHTML={{ __html: readFileSync(STYLE, "utf8") }} />
      </head>
      <body>
        <main>
          <h1>{title}</h1>
          {verdicts}
          {report.notes.length > 0 && (
            <Section title="Notes">
              <ul>
                {report.notes.map((note) => (
                  <li>{plain(note)}</li>
                ))}
              </ul>
            </Section>
          )}
          <Gains
            hint="The last snapshot's mean score minus the first's, with its 95% interval, over all of an arm's runs. It widens when they disagree."
            groups={report.arms}
          />
          {curves(report)}
          {others}
        </main>
      </body>
    </html>,
  );
  return `<!doctype html>\n${page}\n`;
}

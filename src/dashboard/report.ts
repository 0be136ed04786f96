// The dashboard's page and its views, as one file.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { KEPT_VIEWS_ID } from "./kept-views.js";
import { embeddedJson, keepViews, type ReportLimits, type ViewSource } from "./report-views.js";

const built = (name: string) =>
  readFileSync(new URL(`../../dist/dashboard/page/${name}`, import.meta.url), "utf8");
const allowing = (text: string) => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;

/** It runs its own script and no other, and can load nothing. `limits.bytes` bounds the whole file. */
export async function reportOn(source: ViewSource, limits: ReportLimits) {
  const [script, style] = [built("page.js"), built("page.css")];
  const policy = `default-src 'none'; img-src data:; script-src ${allowing(script)}; style-src ${allowing(style)}`;
  const page = (json: string) => `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<title>Rigline</title>
<link rel="icon" href="data:image/svg+xml,${encodeURIComponent(built("icon.svg"))}">
<style>${style}</style>
<noscript>This report needs JavaScript.</noscript>
<div id="page"></div>
<script type="application/json" id="${KEPT_VIEWS_ID}">${json}</script>
<script>${script}</script>
</html>
`;
  const kept = await keepViews(source, {
    ...limits,
    bytes: limits.bytes - Buffer.byteLength(page("")),
  });
  return { html: page(embeddedJson(kept)), leftOut: kept.leftOut };
}

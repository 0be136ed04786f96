import { render } from "preact";
import { App } from "./app.js";
import { report } from "./live.js";
import { hrefOf } from "./place.js";

if (report?.opensOn && !location.hash) history.replaceState(null, "", hrefOf(report.opensOn));
render(<App />, document.getElementById("page") ?? document.body);

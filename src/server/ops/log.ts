import { type DestinationStream, destination, pino } from "pino";
import { printableJson } from "../../util/printable.js";

let stderr = openStderr();

/** JSON lines on stderr. Stdout carries only the lines that scripts wait for. */
export const log = pino(
  { base: undefined },
  { write: (line) => stderr.write(printableJson(line)) },
);

/** After a failed write, as on a full disk, the stream is replaced so that it does not buffer lines forever. */
function openStderr(): DestinationStream {
  return destination({ dest: 2, sync: true }).on("error", () => {
    stderr = openStderr();
  });
}

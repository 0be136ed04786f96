import { type DestinationStream, destination, pino } from "pino";
import { printableJson } from "../../util/printable.js";

let stderr = openStderr();

/** JSON lines on stderr. Stdout carries only the lines that scripts wait for. */
export const log = pino(
  { base: undefined },
  { write: (line) => stderr.write(printableJson(line)) },
);

/** A line that cannot be written, as on a full disk, is dropped with the stream that would hoard it. */
function openStderr(): DestinationStream {
  return destination({ dest: 2, sync: true }).on("error", () => {
    stderr = openStderr();
  });
}

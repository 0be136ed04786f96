import type { IncomingHttpHeaders } from "node:http";
import { unescape as percentDecoded } from "node:querystring";
import { RiglineError } from "../../core/errors.js";
import { type Caller, isLoopback, type TokenTable } from "../access/tokens.js";

/** Any page that the user visits can make the browser call a local port. This refuses those calls. */
export function refuseOtherSites(headers: IncomingHttpHeaders, takesAnyHost: boolean): void {
  const { host = "", origin } = headers;
  // After DNS rebinding, another site's page would pass as the same origin.
  if (!takesAnyHost && !isLoopback(host.replace(/:\d+$/, "").toLowerCase())) {
    throw new RiglineError(
      "not_allowed",
      "A server with no token answers only to localhost and loopback addresses.",
    );
  }
  const isForeign =
    origin === undefined
      ? /^(cross|same)-site$/.test(String(headers["sec-fetch-site"])) &&
        headers["sec-fetch-dest"] !== "document"
      : origin.replace(/^https?:\/\//, "") !== host;
  if (isForeign) throw new RiglineError("not_allowed", "Requests from other sites are refused.");
}

/** Takes a bearer token, or the password of a URL, which is all that some clients can send. */
export function identify({ authorization }: IncomingHttpHeaders, tokens: TokenTable): Caller {
  const [, scheme = "", value = ""] = /^(\w+) +(\S+)$/.exec(authorization ?? "") ?? [];
  const password = Buffer.from(value, "base64")
    .toString()
    .replace(/^[^:]*:/, "");
  // Some clients send a URL's password as it was written, escapes and all.
  const given = { bearer: [value], basic: [password, percentDecoded(password)] };
  const [, tries = []] = Object.entries(given).find(([key]) => key === scheme.toLowerCase()) ?? [];
  return tokens.identify(
    authorization ? tries : undefined,
    'Send "Authorization: Bearer TOKEN", or use http://rigline:TOKEN@HOST:PORT.',
  );
}

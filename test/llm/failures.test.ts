import { expect, test } from "vitest";
import { failureOf } from "../../src/llm/failures.js";

const failure = (statusCode, message) => failureOf({ statusCode, message }, { settings: {} });

test("a request over the quota of tokens is asked again with a lower limit, and blames no policy", () => {
  const said = "Request too large on tokens per minute (TPM): Limit 12000, Requested 33068";
  expect(failure(413, said)).toMatchObject({ kind: "misconfigured", blamesOutputLimit: true });
  expect(failure(413, "Request too large")).toMatchObject({ kind: "rejected", overflows: true });
});

test.each(["Unrecognized argument: stream_options", "Cannot use tools with stream"])(
  "a server that refuses to stream blames no policy: %s",
  (said) => expect(failure(400, said).kind).toBe("misconfigured"),
);

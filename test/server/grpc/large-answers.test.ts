import { credentials } from "@grpc/grpc-js";
import { expect, test } from "vitest";
import { range } from "../../../src/util/arrays.js";
import { connect, failure, makeCertificates, pushes, seedsOf, serve, tokenOf } from "../support.js";

/** Enough for the observations to be written without a copy. */
const MANY = 5000;
const FEW = 8;
const BYTES_PER_ROW = 16;
const environment = { id: "cartpole" };

/** The observations of a reset and of three steps, which are all asked for before any is read. */
async function observationsOf(client, lanes) {
  const { stream, next } = await client.lanes({ environment, lanes });
  stream.write({ reset: { seeds: seedsOf(...range(lanes)) } });
  for (const _ of range(3)) stream.write({ step: { actions: pushes(lanes) } });
  const seen = [];
  for (const _ of range(4)) seen.push((await next()).steps.observations.columns[0].data);
  return seen;
}

test("large answers hold what small ones do, over TLS and with a token", async () => {
  const { read } = makeCertificates();
  const tls = { cert: read("server.pem"), key: read("server.key") };
  const { address } = await serve({ tls, limits: { lanes: MANY } });
  const client = connect(
    address.replace("127.0.0.1", "localhost"),
    tokenOf("trainer"),
    {},
    credentials.createSsl(read("ca.pem")),
  );
  const [large, small] = [await observationsOf(client, MANY), await observationsOf(client, FEW)];
  expect(large.map(({ length }) => length)).toEqual(new Array(4).fill(MANY * BYTES_PER_ROW));
  expect(large.map((data) => data.subarray(0, FEW * BYTES_PER_ROW))).toEqual(small);
});

test("a large answer is held to the limit on messages", async () => {
  // The observations alone are within it.
  const lanes = 60_000;
  const { as } = await serve({ limits: { message_mb: 1, lanes, total_lanes: lanes } });
  const { ask } = await as("trainer").lanes({ environment, lanes });
  expect(await failure(ask({ reset: {} }))).toMatch(/The answer.*limits\.message_mb/);
});

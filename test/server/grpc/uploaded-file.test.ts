import { expect, onTestFinished, test, vi } from "vitest";
import { LocatedError } from "../../../src/core/input/located.js";
import { uploadedDocument } from "../../../src/server/grpc/requests.js";
import { failure, serve } from "../support.js";

const ACTIONS = 5000;
const STAGE = `- stage:\n    actions:\n${"      - go north\n".repeat(ACTIONS)}`;
const read = (text) => uploadedDocument(Buffer.from(text), "big.yaml", "invalid_wrappers");

test("the server's thread goes on while a large file is parsed", async () => {
  const reading = read(STAGE);
  expect(await Promise.race([reading, new Promise((go) => setImmediate(go, "went on"))])).toBe(
    "went on",
  );
  const { data, explain } = await reading;
  expect(data).toEqual([{ stage: { actions: Array(ACTIONS).fill("go north") } }]);
  const error = new LocatedError("invalid_wrappers", [0, "stage", "actions", 4000], "no.");
  expect(explain(error)).toHaveProperty("message", expect.stringMatching(/^big.yaml, line 4003:/));
});

test("a mistake in a large file keeps its code and its line", async () => {
  await expect(read(`${STAGE}\t- go south\n`)).rejects.toMatchObject({
    code: "invalid_wrappers",
    message: expect.stringMatching(/^big.yaml, line 5003: /),
  });
});

test("a client's large wrapper file is never decoded on the server's thread", async () => {
  const client = (await serve()).as("trainer");
  const decode = vi.spyOn(TextDecoder.prototype, "decode");
  onTestFinished(() => decode.mockRestore());
  const check = (text) =>
    client.call("/CheckWrappers", { wrappers: { file: Buffer.from(text), fileName: "big.yaml" } });
  expect(JSON.parse((await check(STAGE)).json)[0].stage.actions).toHaveLength(ACTIONS);
  expect(await failure(check(`${STAGE}    sede: 1\n`))).toMatch(/big.yaml, line 5003: .*"sede"/);
  expect(decode.mock.results.map(({ value }) => value)).not.toContain(STAGE);
});

import { fork } from "node:child_process";
import { EventEmitter } from "node:events";
import { expect, test, vi } from "vitest";
import { OnnxProcess } from "../../../src/policies/onnx/process.js";

vi.mock("node:child_process");

function nextChild(fields) {
  const child = Object.assign(new EventEmitter(), { kill: vi.fn(), unref: () => {} }, fields);
  vi.mocked(fork).mockReturnValueOnce(child);
  return child;
}

test("a process that could not start gives its cause, and is sent no signal", async () => {
  // As Node leaves a child when no more files can be opened.
  const child = nextChild({ pid: undefined, connected: false });
  const loading = new OnnxProcess(new Uint8Array(4)).load();
  setImmediate(() => child.emit("error", new Error("spawn EMFILE")));
  await expect(loading).rejects.toThrow("spawn EMFILE");
  expect(child.kill).not.toHaveBeenCalled();
});

test("a cancelled run does not wait for the one ahead of it", async () => {
  const child = nextChild({ pid: 1, connected: true, send: vi.fn() });
  const [apart, cancel] = [new OnnxProcess(new Uint8Array(4)), new AbortController()];
  const ahead = apart.load();
  const behind = apart.run({}, [], cancel.signal);
  cancel.abort();
  await expect(behind).rejects.toMatchObject({ code: "cancelled" });
  child.emit("message", { value: "loaded" });
  expect(await ahead).toBe("loaded");
  expect(child.send).toHaveBeenCalledTimes(1);
});

// An MCP server that keeps notes as files in its working folder.
import { spawn } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const saying = (text) => ({ content: [{ type: "text", text: String(text) }] });

// Real servers log to stdout too, though the protocol forbids it.
console.log(JSON.stringify({ level: "info", message: "Starting." }));

serveStdio(() => {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const tool = (name, shape, work) =>
    server.registerTool(name, { inputSchema: z.object(shape) }, (given) => saying(work(given)));
  const name = z.string();
  tool(
    "write",
    { name, text: z.string() },
    ({ name, text }) => writeFileSync(name, text) ?? "Saved.",
  );
  tool("read", { name }, ({ name }) => readFileSync(name));
  tool("remove", { name }, ({ name }) => rmSync(name) ?? "Removed.");
  tool("list", {}, () => readdirSync("."));
  tool("check", { expected: z.string() }, ({ expected }) => readdirSync(".").join() === expected);
  tool("crash", { mark: z.string().optional() }, ({ mark }) => {
    if (mark && existsSync(mark)) return "Still here.";
    if (mark) writeFileSync(mark, "");
    console.error("Out of ink.");
    process.exit(3);
  });
  tool("inspect", {}, () => {
    const { pid } = spawn("sleep", ["600"]);
    const { RIGLINE_TASK: task, OPENAI_API_KEY: key } = process.env;
    return JSON.stringify({ pid, task, key, folder: process.cwd() });
  });
  tool("hang", {}, () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0));
  return server;
});

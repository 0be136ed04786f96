import { fileURLToPath } from "node:url";
import { expect, onTestFinished } from "vitest";
import { connect } from "../../dist/client/index.js";
import { http, serve, tokenOf } from "../server/support.js";

export const CORRIDOR = `js:${fileURLToPath(new URL("corridor.mjs", import.meta.url))}`;

/** A real server with a dashboard and a token for each role, and an evaluator's client. */
export async function start(options = {}) {
  const server = await serve({ dashboard: "127.0.0.1:0", allowed: [CORRIDOR], ...options });
  const rig = await connect(server.address, { token: tokenOf("evaluator") });
  onTestFinished(() => rig.close());
  const ask = async (route, role = "evaluator") => {
    const { status, text } = await http(server.dashboardUrl + route, tokenOf(role));
    return { status, body: JSON.parse(text) };
  };
  const get = async (route, role = undefined) => {
    const { status, body } = await ask(route, role);
    expect(status, body.message).toBe(200);
    return body;
  };
  return { ...server, rig, ask, get };
}

export async function play(env, actions, reset = {}) {
  await env.reset(reset);
  for (const action of actions) await env.step(action);
}

/** What is counted is saved within a second. */
export const soon = (read) => expect.poll(read, { interval: 100 });

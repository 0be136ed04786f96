import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { within } from "../../core/deadlines.js";
import { messageOf } from "../../core/errors.js";
import { FaultError } from "../../core/frame.js";
import { writePlainJson } from "../../core/input/plain-json.js";
import { isObject, type JsonObject, show } from "../../core/json.js";
import { shorten } from "../../util/text.js";
import { CopyFailure } from "../single/copies.js";
import { jsonIn } from "./actions.js";
import type { Address } from "./address.js";

const CONNECT_SECONDS = 10;
const CLOSE_SECONDS = 5;
/** A server frees a session a moment after its connection ends. */
const CAPACITY_RETRY_MS = [100, 400, 1000];

/** The server answered with an error. */
export class RemoteError extends CopyFailure {
  constructor(readonly data: JsonObject) {
    super(explain(data));
  }
}

function explain({ code, message, max_sessions: most }: JsonObject): string {
  const said = `${String(code)}: ${shorten(String(message), 2000)}`;
  if (code !== "CAPACITY_REACHED") return `the OpenEnv server answered ${said}`;
  return (
    `the OpenEnv server has no free session${most ? ` of its ${show(most)}` : ""}, and each lane ` +
    `needs one. Use fewer lanes, or raise its max_concurrent_envs. It answered ${said}`
  );
}

/** One copy of the remote environment. It connects at a reset, and one request runs at a time. */
export class RemoteSession {
  private connection: Connection | undefined;
  private isClosed = false;

  constructor(private readonly address: Address) {}

  async reset(data: JsonObject): Promise<JsonObject> {
    for (let tries = 0; ; tries++) {
      if (this.isClosed) throw new CopyFailure("the session is closed.");
      const isNew = !this.connection || this.connection.isLost;
      if (isNew) this.connection = new Connection(this.address);
      try {
        return await this.ask({ type: "reset", data });
      } catch (error) {
        const wait = CAPACITY_RETRY_MS[tries];
        const isFull = error instanceof RemoteError && error.data.code === "CAPACITY_REACHED";
        if (!isFull || wait === undefined) throw error;
        await Promise.all([this.connection?.close(), sleep(wait)]);
      }
    }
  }

  step(data: JsonObject): Promise<JsonObject> {
    return this.ask({ type: "step", data });
  }

  state(): Promise<JsonObject> {
    return this.ask({ type: "state" });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.connection?.close();
  }

  private async ask(request: JsonObject): Promise<JsonObject> {
    if (!this.connection) throw new CopyFailure("the session has not been reset.");
    const text = await this.connection.exchange(writePlainJson(request));
    const { type, data } = objectIn(text);
    if (type === "error" && isObject(data)) throw new RemoteError(data);
    if (type === (request.type === "state" ? "state" : "observation") && isObject(data))
      return data;
    throw new CopyFailure(`this is not an OpenEnv server's answer: ${show(text)}`);
  }
}

export function objectIn(text: string): JsonObject {
  const value = jsonIn(text);
  return isObject(value) ? value : {};
}

/** Answers come in order and carry no ids. One may come unasked, just before the server hangs up. */
class Connection {
  private readonly socket: WebSocket;
  private readonly inbox: string[] = [];
  private readonly closed: Promise<unknown>;
  private loss: string | undefined;
  private wake: (() => void) | undefined;

  constructor({ base, headers }: Address) {
    const url = `${base.replace(/^http/, "ws")}/ws`;
    const socket = new WebSocket(url, { headers, handshakeTimeout: CONNECT_SECONDS * 1000 });
    let trouble = "cannot connect to";
    this.socket = socket;
    this.closed = new Promise((resolve) => socket.once("close", resolve));
    socket.on("open", () => {
      trouble = "lost the connection to";
      this.wake?.();
    });
    socket.on("message", (data) => {
      this.inbox.push(String(data));
      this.wake?.();
    });
    socket.on("error", (error: NodeJS.ErrnoException) => {
      this.loss ??= `${trouble} ${url}: ${messageOf(error) || error.code}.`;
    });
    socket.on("close", (code, reason) => {
      this.loss ??= `${trouble} ${url}: it closed with ${`code ${code} ${reason}`.trim()}.`;
      this.wake?.();
    });
  }

  get isLost(): boolean {
    return this.socket.readyState > WebSocket.OPEN;
  }

  async exchange(request: string): Promise<string> {
    while (this.socket.readyState === WebSocket.CONNECTING) await this.change();
    if (!this.isLost) this.socket.send(request);
    for (;;) {
      const answer = this.inbox.shift();
      if (answer !== undefined) return answer;
      if (this.socket.readyState === WebSocket.CLOSED)
        throw new FaultError("crash", this.loss ?? "the connection closed.");
      await this.change();
    }
  }

  /** Waits for the server to hang up, since only then is its session free for another lane. */
  async close(): Promise<void> {
    if (this.socket.readyState === WebSocket.OPEN && !this.wake) {
      this.socket.send('{"type":"close"}');
      await within(1000 * CLOSE_SECONDS, this.closed);
    }
    this.socket.terminate();
  }

  private async change(): Promise<void> {
    await new Promise<void>((wake) => {
      this.wake = wake;
    });
    this.wake = undefined;
  }
}

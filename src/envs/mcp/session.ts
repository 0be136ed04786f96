import { Client, ProtocolError } from "@modelcontextprotocol/client";
import { MAX_TIMEOUT } from "../../core/deadlines.js";
import { type Json, type JsonObject, stringifyJson } from "../../core/json.js";
import type { Tool } from "../../core/spaces.js";
import { VERSION } from "../../wire/definitions.js";
import { ServerProcess } from "./server-process.js";

/** The environment's own deadlines apply, and close the session. */
const NO_DEADLINE = { timeout: 1000 * MAX_TIMEOUT };

export interface ToolResult {
  readonly text: string;
  /** The result's structured content, if it has any. */
  readonly data: Json;
  readonly isError: boolean;
}

/** A new MCP server, and the client that talks to it. */
export class McpSession {
  private readonly server: ServerProcess;
  private readonly client = new Client({ name: "rigline", version: VERSION });

  constructor(command: readonly string[], variables: NodeJS.ProcessEnv) {
    this.server = new ServerProcess(command, variables);
  }

  get folder(): string {
    return this.server.folder;
  }

  connect(): Promise<void> {
    return this.explained(this.client.connect(this.server, NO_DEADLINE));
  }

  async listTools(): Promise<Tool[]> {
    const { tools } = await this.explained(this.client.listTools(undefined, NO_DEADLINE));
    return tools.map(({ name, description = "", inputSchema }) => ({
      name,
      description,
      parameters: inputSchema as JsonObject,
    }));
  }

  async call(name: string, given: JsonObject): Promise<ToolResult> {
    try {
      const call = this.client.callTool({ name, arguments: given }, NO_DEADLINE);
      const { content, structuredContent = null, isError = false } = await this.explained(call);
      const data = structuredContent as Json;
      const parts = content.map((part) => {
        if (part.type === "text") return part.text;
        if (part.type === "resource_link") return part.uri;
        if (part.type === "resource" && "text" in part.resource) return part.resource.text;
        return `(${part.type} content)`;
      });
      const text = parts.length > 0 || data === null ? parts.join("\n") : stringifyJson(data);
      return { text, data, isError };
    } catch (error) {
      // Some servers refuse a call this way, and others with `isError`.
      if (!(error instanceof ProtocolError)) throw error;
      return { text: error.message, data: null, isError: true };
    }
  }

  /** Throws if the server has gone, since its folder has gone with it. */
  requireRunning(): void {
    if (this.server.failure) throw this.server.failure;
  }

  close(): Promise<void> {
    return this.server.close();
  }

  /** The SDK says only that the connection closed. */
  private explained<T>(request: Promise<T>): Promise<T> {
    return request.catch((error) => {
      throw this.server.failure ?? error;
    });
  }
}

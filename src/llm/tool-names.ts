import { contentHash } from "../core/json.js";
import type { Tool } from "../core/spaces.js";

/** What every provider takes. */
const PORTABLE = /^[a-z_][\w-]{0,63}$/i;

/** Gives each tool a name that providers accept, and turns such a name back into the tool's own. */
export class ToolNames {
  private readonly own: ReadonlySet<string>;

  constructor(tools: readonly Tool[] = []) {
    this.own = new Set(tools.map(({ name }) => name));
  }

  toProvider(name: string): string {
    if (PORTABLE.test(name)) return name;
    const plain = plainName(name);
    const isTaken = [...this.own].some((other) => other !== name && plainName(other) === plain);
    if (PORTABLE.test(plain) && !isTaken) return plain;
    return `${plain.slice(0, 55)}_${contentHash(name).slice(-8)}`;
  }

  fromProvider(name: string): string {
    return [...this.own].find((own) => this.toProvider(own) === name) ?? name;
  }
}

function plainName(name: string): string {
  return name.replace(/[^\w-]|^(?=[\d-])/g, "_");
}

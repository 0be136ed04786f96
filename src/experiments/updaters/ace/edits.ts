// What code does to a playbook. No model ever rewrites it whole.

import { show } from "../../../core/json.js";
import { sum } from "../../../util/arrays.js";
import { type Bullet, type Playbook, SECTIONS, showBullet } from "../../agents/advice.js";
import { oneLine } from "../../agents/stored.js";
import type { Operation, Reflection } from "./prompts.js";

const CHARACTERS_A_TOKEN = 4;

export function tokensIn(bullets: readonly Bullet[]): number {
  return sum(bullets.map((bullet) => Math.ceil(showBullet(bullet).length / CHARACTERS_A_TOKEN)));
}

/** Only a bullet that the agent cited is credited, and once. It gives how many were. */
export function credit(cited: readonly Bullet[], tags: Reflection["tags"]): number {
  let credited = 0;
  for (const bullet of cited) {
    const tag = tags.find(({ id }) => id === bullet.id)?.tag.toLowerCase();
    if (tag !== "helpful" && tag !== "harmful") continue;
    bullet[tag]++;
    credited++;
  }
  return credited;
}

export type Applied = { readonly did: "added" | "updated" | "removed"; readonly bullet: Bullet };

/** What was done, or why nothing could be. */
export function apply(playbook: Playbook, operation: Operation): Applied | string {
  const op = operation.op.toLowerCase();
  const text = oneLine(operation.text ?? "");
  if (!["add", "update", "remove"].includes(op)) return `${show(op)} is not an operation.`;
  if (op !== "remove" && text === "") return `An ${op} had no text.`;
  if (op === "add") {
    const section = SECTIONS.find((name) => name === operation.section) ?? "other";
    const bullet = { id: `b${nextNumber(playbook)}`, section, text, helpful: 0, harmful: 0 };
    playbook.bullets.push(bullet);
    return { did: "added", bullet };
  }
  const bullet = playbook.bullets.find(({ id }) => id === operation.id);
  if (!bullet) return `There is no bullet ${show(operation.id)}.`;
  if (op === "remove") drop(playbook, bullet);
  else bullet.text = text;
  return { did: op === "remove" ? "removed" : "updated", bullet };
}

/** A playbook written by hand may have bullets and no `last_id`. */
function nextNumber(playbook: Playbook): number {
  const used = playbook.bullets.map(({ id }) => Number(id.slice(1)));
  playbook.last_id = Math.max(playbook.last_id, ...used) + 1;
  return playbook.last_id;
}

function drop(playbook: Playbook, bullet: Bullet): void {
  playbook.bullets = playbook.bullets.filter((each) => each !== bullet);
}

export function merge(playbook: Playbook, kept: Bullet, other: Bullet, text: string): void {
  kept.text = oneLine(text);
  kept.helpful += other.helpful;
  kept.harmful += other.harmful;
  drop(playbook, other);
}

/** Drops the bullets that have helped least, the oldest first. It gives how many. */
export function prune(playbook: Playbook, tokens: number): number {
  const worth = ({ helpful, harmful }: Bullet) => helpful - harmful;
  const before = playbook.bullets.length;
  for (const bullet of playbook.bullets.toSorted((a, b) => worth(a) - worth(b))) {
    if (tokensIn(playbook.bullets) <= tokens) break;
    drop(playbook, bullet);
  }
  return before - playbook.bullets.length;
}

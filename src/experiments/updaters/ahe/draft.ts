import { invalid, messageOf, RiglineError } from "../../../core/errors.js";
import { show } from "../../../core/json.js";
import type { Tool } from "../../../core/spaces.js";
import { counted, suggest } from "../../../util/text.js";
import { isPart, loadWorkspace, PART_NAMES } from "../../agents/workspace.js";
import { type State, textIn, withFiles } from "../../state.js";
import type { Declaration, HarnessChange, Results } from "./ledger.js";

const MAX_FILE_LENGTH = 32_000;

export interface DraftBounds {
  readonly update: number;
  readonly results: Results;
  readonly earlier: readonly HarnessChange[];
  /** The environment's. */
  readonly tools: readonly Tool[];
}

/**
 * The harness under edit. Only its seven parts can be reached, and only a valid commit lasts.
 * The editor is shown each `invalid` error, and continues.
 */
export class HarnessDraft {
  readonly changes: HarnessChange[] = [];
  private working: State;

  constructor(
    public committed: State,
    private readonly bounds: DraftBounds,
  ) {
    this.working = committed;
  }

  get files(): string[] {
    return [...this.working.keys()].filter(isPart).sort();
  }

  /** The files that differ from the last commit. */
  get uncommitted(): string[] {
    const { working, committed } = this;
    const all = [...new Set([...committed.keys(), ...working.keys()])].filter(isPart).sort();
    return all.filter((file) => textIn(working, file) !== textIn(committed, file));
  }

  read(file: string): string {
    const text = isPart(file) ? textIn(this.working, file) : undefined;
    if (text !== undefined) return text;
    throw invalid(`There is no file ${show(file)}.${suggest(file, this.files)}`);
  }

  /** Undefined deletes it. */
  write(file: string, text: string | undefined): void {
    if (!isPart(file)) throw invalid(`You cannot edit ${show(file)}. The files are ${PART_NAMES}.`);
    if (text === undefined) this.read(file);
    else if (text.length > MAX_FILE_LENGTH) {
      throw invalid(`A file holds at most ${counted(MAX_FILE_LENGTH, "character")}.`);
    }
    this.working = withFiles(this.working, { [file]: text });
  }

  /** Puts a change's files back as they were before it. */
  revert(id: string): string[] {
    const all = [...this.bounds.earlier, ...this.changes];
    const change = all.find((each) => each.id === id);
    const ids = all.map((each) => each.id);
    if (!change) throw invalid(`There is no change ${show(id)}.${suggest(id, ids)}`);
    const files = Object.entries(change.before).map(([file, text]) => [file, text ?? undefined]);
    this.working = withFiles(this.working, Object.fromEntries(files));
    return change.files;
  }

  async validate(): Promise<void> {
    const known = this.bounds.tools.map(({ name }) => name);
    const { tools } = await loadWorkspace(this.working).catch((error) => {
      throw RiglineError.from(error).code === "internal" ? error : invalid(messageOf(error));
    });
    const [unknown] = [...tools].find(([name, { code }]) => !code && !known.includes(name)) ?? [];
    if (unknown === undefined || known.length === 0) return;
    throw invalid(`tools/${unknown}.json: it has no code, and the environment has no such tool.`);
  }

  async commit(declaration: Declaration): Promise<HarnessChange> {
    const files = this.uncommitted;
    if (files.length === 0) throw invalid("Nothing has changed since the last commit.");
    const predicted_fixes = this.tasksAmong(declaration, "predicted_fixes", false);
    const risk_tasks = this.tasksAmong(declaration, "risk_tasks", true);
    await this.validate();
    const id = `c${this.bounds.update}-${this.changes.length + 1}`;
    const before = Object.fromEntries(
      files.map((file) => [file, textIn(this.committed, file) ?? null]),
    );
    const change = { id, ...declaration, predicted_fixes, risk_tasks, files, before };
    this.changes.push(change);
    this.committed = this.working;
    return change;
  }

  /** A prediction about any other task could not be graded. */
  private tasksAmong(given: Declaration, key: "predicted_fixes" | "risk_tasks", passed: boolean) {
    const { results } = this.bounds;
    const allowed = [...results.keys()].filter((task) => (results.get(task) === "pass") === passed);
    const stranger = given[key].find((task) => !allowed.includes(task));
    if (stranger === undefined) return [...new Set(given[key])];
    const which = `a task of this batch that ${passed ? "passed" : "did not pass"}`;
    throw invalid(`${key}: ${show(stranger)} is not ${which}.${suggest(stranger, allowed)}`);
  }
}

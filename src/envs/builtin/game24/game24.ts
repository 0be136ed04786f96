import { type Json, show } from "../../../core/json.js";
import type { Tool } from "../../../core/spaces.js";
import { commandOf } from "../../../core/tool-calls.js";
import { NO_ARGUMENTS } from "../../single/declaration.js";
import type {
  AgentAction,
  ResetArguments,
  ResetResult,
  SingleEnvironment,
  StepResult,
} from "../../single/interface.js";
import {
  type ArithmeticMove,
  allPuzzles,
  cardsOf,
  type Fraction,
  isTarget,
  movesOn,
  numbersAfter,
  OPERATORS,
  showFraction,
  TARGET,
} from "./puzzles.js";

const HOW_TO_PLAY =
  'Commands: "combine 9 - 4" or "combine 6 / 1/4" replaces two of the numbers left with the result, ' +
  '"undo" takes a move back, and "done" gives up.';

const OPERAND = {
  type: ["integer", "string"],
  description: 'One of the numbers left. Write a fraction as "8/3".',
};

const TOOLS: readonly Tool[] = [
  {
    name: "combine",
    description: "Replace two of the numbers left with the result of one operation on them.",
    parameters: {
      type: "object",
      properties: { left: OPERAND, operator: { type: "string", enum: OPERATORS }, right: OPERAND },
      required: ["left", "operator", "right"],
      additionalProperties: false,
    },
  },
  { name: "undo", description: "Take back the last move.", parameters: NO_ARGUMENTS },
  { name: "done", description: "Give up, which ends the game.", parameters: NO_ARGUMENTS },
];

/** Make 24 from four cards, one operation at a time. */
export class Game24 implements SingleEnvironment {
  readonly tools = TOOLS;
  readonly tasks = allPuzzles();
  readonly stepLimit = 12;
  private cards: readonly Fraction[] = [];
  private moves: ArithmeticMove[] = [];

  reset({ task = "" }: ResetArguments): ResetResult {
    this.cards = cardsOf(task);
    this.moves = [];
    return { observation: this.observe(), taskText: this.taskText() };
  }

  step(action: AgentAction): StepResult {
    // The one spelling that stock hooks compare: a synonym would get past a Contract that blocks it.
    const command = commandOf(action, TOOLS);
    if (command === "done") return { observation: this.observe("You give up."), terminated: true };
    if (command === "undo") {
      if (!this.moves.pop()) return this.refuse("There is no move to take back.");
      return { observation: this.observe("You take back your last move.") };
    }
    const move = movesOn(this.numbers).find((each) => commandFor(each) === command);
    if (!move) return this.refuse(this.whyNoMove(command));
    this.moves.push(move);
    if (move.others.length > 0) return { observation: this.observe(`${showResult(move)}.`) };
    const won = this.verify();
    const outcome = won ? "You win." : `That is not ${TARGET}, so you lose.`;
    const observation = this.observe(`${showResult(move)}. ${outcome}`);
    return { observation, reward: Number(won), terminated: true };
  }

  verify(): boolean {
    const { numbers } = this;
    return numbers.length === 1 && numbers.every(isTarget);
  }

  validActions(): string[] {
    const moves = movesOn(this.numbers).map(commandFor);
    return [...moves, ...(this.moves.length > 0 ? ["undo"] : []), "done"];
  }

  stateView(): Json {
    return {
      cards: this.cards.map(([card]) => card),
      numbers: this.numbers.map(showFraction),
      moves: this.moves.map(commandFor),
    };
  }

  observe(event?: string): { text: string; data: Json } {
    const numbers = this.numbers.map(showFraction);
    const lines = [this.taskText(), `Numbers left: ${numbers.join(", ")}`, HOW_TO_PLAY];
    return {
      text: `${event ? `${event}\n\n` : ""}${lines.join("\n")}`,
      data: { numbers, valid_actions: this.validActions() },
    };
  }

  render(): string {
    const list = (numbers: readonly Fraction[]) => numbers.map(showFraction).join("  ");
    const moves = this.moves.map((move) => `${showResult(move)}  ->  ${list(numbersAfter(move))}`);
    return [list(this.cards), ...moves].join("\n");
  }

  private get numbers(): readonly Fraction[] {
    const last = this.moves.at(-1);
    return last ? numbersAfter(last) : this.cards;
  }

  private taskText(): string {
    const cards = this.cards.map(showFraction).join(", ");
    return `Task: make ${TARGET} from ${cards} with + - * /, using each number exactly once.`;
  }

  private whyNoMove(command: string): string {
    const words = command.split(" ");
    const [verb, left = "", operator, right = ""] = words;
    if (verb !== "combine" || words.length !== 4 || !OPERATORS.some((each) => each === operator)) {
      return `${show(command)} is not a command. A move is written: combine NUMBER OPERATOR NUMBER.`;
    }
    const numbers = this.numbers.map(showFraction);
    const missing = [left, right].find((operand) => !numbers.includes(operand));
    if (missing !== undefined) return `${show(missing)} is not one of the numbers left.`;
    return operator === "/" && right === "0"
      ? "You cannot divide by zero."
      : `You have only one ${left}.`;
  }

  private refuse(why: string): StepResult {
    return { observation: this.observe(why), invalid: true };
  }
}

function showSum({ left, operator, right }: ArithmeticMove): string {
  return `${showFraction(left)} ${operator} ${showFraction(right)}`;
}

function commandFor(move: ArithmeticMove): string {
  return `combine ${showSum(move)}`;
}

function showResult(move: ArithmeticMove): string {
  return `${showSum(move)} = ${showFraction(move.result)}`;
}

import type {
  AgentAction,
  AgentObservation,
  ResetArguments,
  ResetResult,
  SingleEnvironment,
  StepResult,
} from "../../single/interface.js";
import { readCommand, TOOLS, validCommands } from "./commands.js";
import { describeHouse, describeSurroundings, surroundingsData, taskText } from "./describe.js";
import { generateWorld, TASKS } from "./generate.js";
import { DONE } from "./verbs.js";
import { goalHolds, type World } from "./world.js";

/** Find things in a house, and put, clean, heat, cool or examine them. */
export class Household implements SingleEnvironment {
  readonly tools = TOOLS;
  readonly tasks = TASKS;
  readonly stepLimit = 50;
  private world!: World;

  reset({ task = "" }: ResetArguments): ResetResult {
    this.world = generateWorld(task);
    return { observation: this.observe(), taskText: taskText(this.world) };
  }

  step(action: AgentAction): StepResult {
    const command = readCommand(action);
    if (typeof command === "string") return { observation: this.observe(command), invalid: true };
    const attempt = command.verb.attempt(this.world, ...command.values);
    if (typeof attempt === "string") return { observation: this.observe(attempt), invalid: true };
    const event = attempt();
    if (!this.verify())
      return { observation: this.observe(event), terminated: command.verb === DONE };
    return {
      observation: this.observe(`${event} The task is complete.`),
      reward: 1,
      terminated: true,
    };
  }

  observe(event?: string): AgentObservation {
    const surroundings = describeSurroundings(this.world);
    const text = event ? `${event}\n\n${surroundings}` : surroundings;
    return { text, data: surroundingsData(this.world) };
  }

  verify(): boolean {
    return goalHolds(this.world);
  }

  validActions(): string[] {
    return validCommands(this.world);
  }

  stateView(): World {
    return this.world;
  }

  render(): string {
    return describeHouse(this.world);
  }
}

import type {
  AgentAction,
  ResetArguments,
  SingleEnvironment,
  StepResult,
  TaskDeclaration,
} from "../../single/interface.js";
import { statedConfidence } from "./matching.js";
import type { Question } from "./questions.js";

/** What all the lanes of one file share. */
export interface Exam {
  readonly questions: ReadonlyMap<string | undefined, Question>;
  readonly tasks: readonly TaskDeclaration[];
  readonly warnings: readonly string[];
  readonly hasChoices: boolean;
  isRight(question: Question, reply: string): boolean | Promise<boolean>;
}

const IMAGE_NOTE = "(This question has an image, which is not in this text.)";

/** One question, and one reply. It offers no state view, since the answer is all that is hidden. */
export class Quiz implements SingleEnvironment {
  /** A reply ends the episode. The rest leave room after a blocked reply or a refused tool call. */
  readonly stepLimit = 4;
  readonly tasks;
  readonly warnings;
  readonly validActions?: () => string[] | null;
  private question!: Question;
  private wasRight = false;

  constructor(private readonly exam: Exam) {
    this.tasks = exam.tasks;
    this.warnings = exam.warnings;
    if (exam.hasChoices) this.validActions = () => this.letters();
  }

  reset({ task }: ResetArguments) {
    const question = this.exam.questions.get(task);
    if (!question) throw new Error(`There is no question ${task}.`);
    this.question = question;
    this.wasRight = false;
    return { observation: this.observe() };
  }

  async step(action: AgentAction): Promise<StepResult> {
    // Tool calls are refused before they get here.
    const reply = (String(action).split("</think>").at(-1) ?? "").trim();
    this.wasRight = reply !== "" && (await this.exam.isRight(this.question, reply));
    const confidence = statedConfidence(reply);
    return {
      observation: "Your reply is recorded.",
      reward: Number(this.wasRight),
      terminated: true,
      ...(confidence !== undefined && { info: { confidence } }),
    };
  }

  observe() {
    const { text, image } = this.question;
    const letters = this.letters();
    return {
      text: image === undefined ? text : `${text}\n\n${IMAGE_NOTE}`,
      data: { ...(letters && { valid_actions: letters }), ...(image !== undefined && { image }) },
    };
  }

  verify(): boolean {
    return this.wasRight;
  }

  private letters(): string[] | null {
    return this.question.choices?.map(({ letter }) => letter) ?? null;
  }
}

import { z } from "zod";
import type { DeadlineOptions } from "../../../core/deadlines.js";
import { invalid } from "../../../core/errors.js";
import type { LanguageModels } from "../../../llm/model.js";
import { loadOnce, lruCache } from "../../../util/cache.js";
import { counted } from "../../../util/text.js";
import { mapInTurns } from "../../../util/turns.js";
import { type Provider, parseKwargs, pathIn } from "../../provider.js";
import type {
  AgentAction,
  ResetArguments,
  SingleEnvironment,
  StepResult,
  TaskDeclaration,
} from "../../single/interface.js";
import { lift } from "../../single/lift.js";
import { JUDGE_KWARGS, type ModelJudge, openJudge } from "../model-judge.js";
import { fileStamp } from "../tables/records.js";
import { columnsSchema } from "./columns.js";
import { statedConfidence, withoutThinking } from "./final-answer.js";
import { matchesByJudge } from "./judge.js";
import { matchesByRule } from "./matching.js";
import { type Question, readQuestions } from "./questions.js";
import { withSolutions } from "./solutions.js";

const KWARGS = z.strictObject({
  grading: z.enum(["auto", "exact", "judge"]).default("auto"),
  ...JUDGE_KWARGS.shape,
  images: z.enum(["skip", "data"]).default("skip"),
  first_choice: z.literal([0, 1]).optional(),
  answers_are: z.enum(["letters", "texts"]).optional(),
  columns: columnsSchema.optional(),
  instruction: z.string().optional(),
});

type Options = z.output<typeof KWARGS>;

/** As a spreadsheet in many languages writes 0.5. It could also be a list. */
const DECIMAL_COMMA = /^-?(\d+,(\d{1,2}|\d{4,})|0,\d+)$/;

/** A judge may wait for its turn, and then think for longer than a step is usually given. */
const JUDGED_STEP_SECONDS = 7200;

/** `qa:FILE`. A file is read once, until it changes. */
export function questionProvider(deadlines: DeadlineOptions, models: LanguageModels): Provider {
  const exams = lruCache<Promise<Exam>>(8);
  return async (ref, laneCount, renderMode) => {
    const path = pathIn(ref);
    const options = parseKwargs(KWARGS, ref);
    const key = JSON.stringify([await fileStamp(path), options]);
    const exam = await loadOnce(exams, key, () => loadExam(path, options, models));
    const { id: name, stepTimeout } = ref;
    const source = { name, build: () => new Quiz(exam), stepTimeout, deadlines };
    return withSolutions(await lift(source, laneCount, renderMode), exam.questions);
  };
}

async function loadExam(path: string, options: Options, models: LanguageModels): Promise<Exam> {
  const { grading, judge: model, judge_url: url } = options;
  const isNamed = (model ?? url) !== undefined;
  if (isNamed && grading === "exact")
    throw invalid(
      'grading="exact" uses no judge. Leave out judge and judge_url, or set grading="judge".',
    );
  if (options.answers_are === "texts" && options.first_choice !== undefined)
    throw invalid(
      'answers_are="texts" says that no answer counts the choices. Leave out first_choice.',
    );
  const { questions, warnings } = await readQuestions(path, options);
  if (questions.length === 0) throw invalid(`No question is left to ask. ${warnings[0]}`);
  const isForJudge = ({ choices, wantsJudge }: Question) =>
    grading === "judge" || (grading === "auto" && !choices && (isNamed || wantsJudge));
  const forJudge = questions.filter(isForJudge).length;
  const isChosen = isNamed || grading === "judge";
  const hasJudge = isChosen || (forJudge > 0 && Boolean(process.env.RIGLINE_MODEL?.trim()));
  const judge = hasJudge ? openJudge(models, options) : undefined;
  const notes = [
    ...(forJudge > 0 && !isChosen ? [defaultGradingNote(forJudge, judge)] : []),
    ...decimalCommaNotes(questions.filter((question) => !judge || !isForJudge(question))),
  ];
  const byId = new Map<string, Question>();
  const tasks = await mapInTurns(questions, (question) => {
    byId.set(question.id, question);
    return { id: question.id, attributes: question.attributes };
  });
  return {
    questions: byId,
    tasks,
    warnings: [...notes.map((note) => `${path}: ${note}`), ...warnings],
    instruction: options.instruction,
    timeoutSeconds: judge && JUDGED_STEP_SECONDS,
    hasChoices: questions.some(({ choices }) => choices),
    isRight: (question, reply) =>
      judge && isForJudge(question)
        ? matchesByJudge(judge, question, reply)
        : matchesByRule(question, reply),
  };
}

function defaultGradingNote(count: number, judge: ModelJudge | undefined): string {
  const answers = `${counted(count, "short answer")} in HLE's fields`;
  return judge
    ? `RIGLINE_MODEL, ${judge.name}, judges ${answers}. To choose another model, set judge.`
    : `no judge is named, so replies to ${answers} are graded by rule, which is stricter than ` +
        `HLE's own grading. Set judge to a model, or grading="exact".`;
}

function decimalCommaNotes(questions: readonly Question[]): string[] {
  const count = questions.filter(({ answers }) =>
    answers.some((it) => DECIMAL_COMMA.test(it)),
  ).length;
  if (count === 0) return [];
  return [
    `found ${counted(count, "answer")} with what may be a decimal comma. Those are compared as ` +
      "lists, so write a number with a point.",
  ];
}

/** What all the lanes of one file share. */
interface Exam {
  readonly questions: ReadonlyMap<string | undefined, Question>;
  readonly tasks: readonly TaskDeclaration[];
  readonly warnings: readonly string[];
  readonly instruction: string | undefined;
  readonly timeoutSeconds: number | undefined;
  readonly hasChoices: boolean;
  isRight(question: Question, reply: string): Promise<boolean>;
}

const IMAGE_NOTE = "(This question has an image, which is not in this text.)";
const INSTRUCTIONS = {
  open: 'End your reply with a line that has "Answer:" and then only your final answer.',
  choice: 'End your reply with a line that has "Answer:" and then only the letter of your choice.',
};

/** One question, and one reply. It offers no state view, since the answer is all that is hidden. */
class Quiz implements SingleEnvironment {
  /** A reply ends the episode. The rest leave room after a blocked reply or a refused tool call. */
  readonly stepLimit = 4;
  readonly takesWholeReply = true;
  readonly tasks;
  readonly warnings;
  readonly timeoutSeconds?: number;
  readonly validActions?: () => string[] | null;
  private question!: Question;
  private wasRight = false;

  constructor(private readonly exam: Exam) {
    this.tasks = exam.tasks;
    this.warnings = exam.warnings;
    if (exam.timeoutSeconds) this.timeoutSeconds = exam.timeoutSeconds;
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
    const reply = withoutThinking(String(action));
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
    const instruction = this.exam.instruction ?? INSTRUCTIONS[letters ? "choice" : "open"];
    return {
      text: [text, image && IMAGE_NOTE, instruction].filter(Boolean).join("\n\n"),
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

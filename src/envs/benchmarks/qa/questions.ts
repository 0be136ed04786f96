import { definedFields, isList, isObject, type JsonObject, show } from "../../../core/json.js";
import { counted } from "../../../util/text.js";
import { readRecords } from "../tables/records.js";
import type { Layout, TableRow } from "../tables/row.js";
import { type AnswerChoice, letterAt, normalizeAnswer } from "./matching.js";

export interface Question {
  readonly id: string;
  /** With its choices, if it has any. */
  readonly text: string;
  /** Any of them is right. For a question with choices, it is a letter. */
  readonly answers: readonly string[];
  readonly choices: readonly AnswerChoice[] | undefined;
  /** It is in HLE's fields, whose short answers are meant for a judge. */
  readonly wantsJudge: boolean;
  readonly hasImage: boolean;
  readonly image: string | undefined;
  readonly attributes: JsonObject;
}

export interface ReadOptions {
  readonly images: "skip" | "data";
  readonly first_choice?: 0 | 1 | undefined;
}

const LAYOUT: Layout = {
  required: ["question", "answer"],
  keyField: "id",
  unread: ["image_preview", "rationale", "rationale_image"],
};

/** Other columns may give the answer away, as a rationale does, so they are never read. */
const ATTRIBUTES = ["category", "raw_subject", "subject", "difficulty", "level", "answer_type"];
const MAX_CHOICES = 26;
const LISTED_CHOICE = /^[ \t]*\(?([A-Z])[.):][ \t]*(.*)$/gm;

export async function readQuestions(path: string, options: ReadOptions) {
  const { records, skipped } = await readRecords(path, LAYOUT, (row) => questionIn(row, options));
  // As pandas writes a column of whole numbers that once had a gap.
  const hasFloatIds = records.every(({ id }) => /^\d+\.0$/.test(id));
  const questions = records
    .filter(({ hasImage }) => !hasImage || options.images === "data")
    .map((each) => (hasFloatIds ? { ...each, id: each.id.slice(0, -".0".length) } : each));
  const pictured = records.length - questions.length;
  const leftOut =
    `${path}: ${counted(pictured, "question")} with an image, of ${records.length.toLocaleString("en-US")}, ` +
    `${pictured === 1 ? "is" : "are"} left out. To get images in the observation's data, set images="data".`;
  return { questions, warnings: [...(pictured > 0 ? [leftOut] : []), ...skipped] };
}

function questionIn(row: TableRow, options: ReadOptions): Question {
  const id = row.has("id") ? row.label("id") : String(row.number);
  const asked = tidy(row.text("question"));
  const answers = answersIn(row);
  const type = keyword(row.optionalLabel("answer_type"))?.replace(/[ _-]/g, "");
  const hasImage = row.value("image") !== undefined;
  const common = {
    id,
    hasImage,
    image: options.images === "data" ? imageIn(row) : undefined,
    attributes: attributesOf(row),
    wantsJudge: type !== undefined,
  };
  const given = choicesIn(row);
  if (given) {
    const letters = answers.map((answer) => letterOf(answer, given, options, row));
    const lines = given.map(({ letter, text }) => `${letter}. ${text}`).join("\n");
    const text = `${asked}\n\nAnswer Choices:\n${lines}`;
    return { ...common, text, answers: letters, choices: given };
  }
  const listed = type === "multiplechoice" ? choicesListedIn(asked) : [];
  const letters = answers.map((answer) => answer.toUpperCase());
  if (letters.every((answer) => listed.some(({ letter }) => letter === answer)))
    return { ...common, text: asked, answers: letters, choices: listed };
  return { ...common, text: asked, answers, choices: undefined };
}

/** No error here quotes the answer, since a client sees warnings. */
function answersIn(row: TableRow): string[] {
  const value = row.value("answer");
  const items = isList(value) ? value : [value];
  if (items.length === 0 || items.some((item) => typeof item === "object"))
    throw row.broken("answer", "expected text, or a list of accepted answers.");
  const answers = (isList(value) ? row.texts("answer") : [row.text("answer")]).map(tidy);
  if (answers.includes("")) throw row.broken("answer", "one of its answers is empty.");
  return answers;
}

function choicesIn(row: TableRow): AnswerChoice[] | undefined {
  const field = row.has("choices") ? "choices" : "options";
  const texts = row.texts(field);
  if (texts.length > MAX_CHOICES)
    throw row.broken(field, `there are more than ${MAX_CHOICES} choices.`);
  if (texts.length === 0) return undefined;
  return texts.map((text, index) => ({ letter: letterAt(index), text: tidy(text) }));
}

/** The last run of lines that start "A.", "B." and so on, which is how HLE lists choices. */
function choicesListedIn(question: string): AnswerChoice[] {
  let choices: AnswerChoice[] = [];
  for (const [, letter = "", text = ""] of question.matchAll(LISTED_CHOICE)) {
    if (letter === "A") choices = [];
    if (letter === letterAt(choices.length)) choices.push({ letter, text });
  }
  return choices;
}

function letterOf(
  answer: string,
  choices: readonly AnswerChoice[],
  options: ReadOptions,
  row: TableRow,
) {
  const { first_choice: first } = options;
  const isNumber = /^\d+(\.0)?$/.test(answer);
  const plain = normalizeAnswer(answer);
  const matches = choices.filter(({ letter, text }, index) =>
    isNumber && first !== undefined
      ? Number(answer) === index + first
      : plain === letter.toLowerCase() || plain === normalizeAnswer(text),
  );
  const [match, other] = matches;
  if (match && !other) return match.letter;
  if (other)
    throw row.broken("answer", "it fits two of the choices. Give an answer that names only one.");
  const fix = isNumber ? " If answers number the choices, set first_choice to 0 or 1." : "";
  throw row.broken("answer", `it is neither the letter nor the text of a choice.${fix}`);
}

function imageIn(row: TableRow): string | undefined {
  if (isObject(row.value("image")))
    throw row.broken("image", `expected text, such as ${show("data:image/png;base64,...")}.`);
  return row.optionalText("image");
}

function attributesOf(row: TableRow): JsonObject {
  return definedFields({
    split: keyword(row.optionalLabel("split")),
    ...Object.fromEntries(ATTRIBUTES.map((field) => [field, row.optionalLabel(field)])),
    canary: row.value("canary") === undefined ? undefined : true,
  });
}

function keyword(label: string | undefined): string | undefined {
  return label?.normalize("NFKC").toLowerCase().replace(/\.$/, "");
}

function tidy(text: string): string {
  return text.normalize("NFC").replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ").trim();
}

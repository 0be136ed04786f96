import {
  contentHash,
  definedFields,
  isList,
  isObject,
  type JsonObject,
  show,
} from "../../../core/json.js";
import { numberSpelledBy } from "../../../core/tasks.js";
import { counted } from "../../../util/text.js";
import { mapInTurns } from "../../../util/turns.js";
import { quotedList } from "../tables/lists.js";
import { readRecords } from "../tables/records.js";
import { fieldName, type TableRow, unreadable } from "../tables/row.js";
import {
  type AnswerChoice,
  type ChoiceKey,
  choiceKey,
  choicesIn,
  choicesListedIn,
  keyReader,
  letterAt,
  namesAChoice,
} from "./choices.js";
import { type Columns, choiceColumnsOf, columnOf, layoutOf } from "./columns.js";
import { lastBoxed } from "./final-answer.js";

export interface Question {
  readonly id: string;
  /** With its choices, if it has any. */
  readonly text: string;
  /** Any of them is right. For a question with choices, it is a letter. */
  readonly answers: readonly string[];
  readonly choices: readonly AnswerChoice[] | undefined;
  /** The worked solution. It gives the answer away, so it is in no observation, info or attribute. */
  readonly solution: string | undefined;
  /** It is in HLE's fields, whose short answers are meant for a judge. */
  readonly wantsJudge: boolean;
  readonly hasImage: boolean;
  readonly image: string | undefined;
  readonly attributes: JsonObject;
}

export interface ReadOptions {
  readonly images: "skip" | "data";
  readonly first_choice?: 0 | 1 | undefined;
  readonly answers_are?: "letters" | "texts" | undefined;
  readonly columns?: Columns | undefined;
}

/** A question whose `keys`, if it has any, get their meaning once the whole file is read. */
type Draft = Question & {
  readonly keys?: readonly ChoiceKey[];
  /** Its choices are columns that only have a letter for a name. */
  readonly hasGuessedChoices?: boolean;
};

/** Other columns may give the answer away, so they never become attributes. */
const ATTRIBUTES = [
  "category",
  "raw_subject",
  "subject",
  "topic",
  "type",
  "difficulty",
  "level",
  "answer_type",
];
/** GSM8K's answers are worked solutions that end in such a line. */
const MARKED_RESULT = /(?:^|\s)#### *(\S.*)$/;
const NOT_A_CHOICE = "the answer is not the letter, the text or the number of a choice.";

export async function readQuestions(path: string, options: ReadOptions) {
  const { records, skipped } = await readDrafts(path, options);
  // As pandas writes a column of whole numbers that once had a gap.
  const hasFloatIds = records.every(({ id }) => /^\d+\.0$/.test(id));
  const shown = records.filter(({ hasImage }) => !hasImage || options.images === "data");
  const lettersOf = keyReader(
    path,
    records.flatMap(({ keys = [] }) => keys),
  );
  const unfit: string[] = [];
  const read = await mapInTurns(
    shown,
    ({ keys, hasGuessedChoices: _, ...question }): Question[] => {
      const stray = keys?.find((key) => lettersOf(key).length === 0);
      if (stray) unfit.push(unreadable(path, NOT_A_CHOICE, stray.place).message);
      const id = hasFloatIds ? question.id.slice(0, -".0".length) : question.id;
      return stray
        ? []
        : [{ ...question, id, answers: keys?.flatMap(lettersOf) ?? question.answers }];
    },
  );
  const pictured = records.length - shown.length;
  const leftOut =
    `${path}: ${counted(pictured, "question")} with an image, of ${records.length.toLocaleString("en-US")}, ` +
    `${pictured === 1 ? "is" : "are"} left out. To get images in the observation's data, set images="data".`;
  const warnings = [...(pictured > 0 ? [leftOut] : []), ...skipped, ...unfit];
  return { questions: read.flat(), warnings };
}

/** Columns such as A and B are a problem's operands, and not its choices, if most answers name none of them. */
async function readDrafts(path: string, options: ReadOptions) {
  const read = (columns: Columns) =>
    readRecords(path, layoutOf(columns), (row) => questionIn(row, { ...options, columns }));
  const drafts = await read(options.columns ?? {});
  const guessed = drafts.records.filter(({ hasGuessedChoices }) => hasGuessedChoices);
  const fitting = guessed.filter(({ keys = [] }) => keys.every(namesAChoice));
  return 2 * fitting.length < guessed.length ? read({ ...options.columns, choices: [] }) : drafts;
}

function questionIn(row: TableRow, options: ReadOptions): Draft {
  const { columns = {} } = options;
  const idColumn = columnOf(row, columns, "id");
  const asked = tidy(row.text(columnOf(row, columns, "question") ?? "question"));
  const type = keyword(row.optionalLabel("answer_type"))?.replace(/[ _-]/g, "");
  const { answers, solution } = answersIn(row, columns);
  const common = {
    id: idColumn ? row.label(idColumn) : String(row.number),
    answers,
    solution,
    hasImage: row.value("image") !== undefined,
    image: options.images === "data" ? imageIn(row) : undefined,
    attributes: attributesOf(row),
    wantsJudge: type !== undefined,
  };
  const given = keyedChoicesIn(row, asked, answers, options);
  if (given) {
    const lines = given.choices.map(({ letter, text }) => `${letter}. ${text}`).join("\n");
    return { ...common, ...given, text: `${asked}\n\nAnswer Choices:\n${lines}` };
  }
  const listed = type === "multiplechoice" ? choicesListedIn(asked) : [];
  const letters = answers.map((answer) => answer.toUpperCase());
  if (letters.every((answer) => listed.some(({ letter }) => letter === answer)))
    return { ...common, text: asked, answers: letters, choices: listed };
  return { ...common, text: asked, choices: undefined };
}

/** No error here quotes the answer, since a client sees warnings. */
function answersIn(row: TableRow, columns: Columns) {
  const solutionColumn = columnOf(row, columns, "solution");
  const steps = solutionColumn === undefined ? [] : [row.value(solutionColumn)].flat();
  const written = tidy(steps.filter((step) => typeof step === "string").join("\n")) || undefined;
  const answerColumn = columnOf(row, columns, "answer");
  const field = answerColumn ?? solutionColumn ?? "answer";
  const value = row.value(field);
  const items = isList(value) ? value : [value];
  if (items.length === 0 || items.some((item) => typeof item === "object"))
    throw row.broken(field, "expected text, or a list of accepted answers.");
  if (isList(value)) {
    const answers = row.texts(field).map(tidy);
    if (answers.includes("")) throw row.broken(field, "one of its answers is empty.");
    return { answers, solution: written };
  }
  const text = tidy(row.text(field));
  const marked = MARKED_RESULT.exec(text);
  const result = marked?.[1] ?? lastBoxed(text)?.trim();
  if (result) {
    const working = marked ? text.slice(0, marked.index).trim() : text;
    const solution = (answerColumn && written) || (/^\W*boxed/.test(working) ? "" : working);
    return { answers: [result], solution: solution || undefined };
  }
  if (!answerColumn)
    throw row.broken(
      field,
      'it has no \\boxed{} or "####", and there is no field "answer". Name the field of answers in columns.',
    );
  const listed = row.isUntyped ? quotedList(text)?.map(tidy).filter(Boolean) : undefined;
  return { answers: listed?.length ? listed : [text], solution: written };
}

function keyedChoicesIn(
  row: TableRow,
  asked: string,
  answers: readonly string[],
  options: ReadOptions,
) {
  const { columns = {}, first_choice: first, answers_are: style } = options;
  const choiceColumns = choiceColumnsOf(row, columns, answers[0] ?? "");
  const { texts, labels } =
    choiceColumns.length > 0 ? choicesIn(row, choiceColumns) : { texts: [], labels: [] };
  if (texts.length === 0) return undefined;
  const field = columnOf(row, columns, "answer") ?? "answer";
  // Where one column always holds the right choice, as in GPQA, its place would give it away.
  const isAmongChoices = choiceColumns.map(fieldName).includes(fieldName(field));
  const rank = (text: string) => contentHash([asked, text]);
  const ordered = isAmongChoices ? texts.toSorted((a, b) => (rank(a) < rank(b) ? -1 : 1)) : texts;
  const choices = ordered.map((text, index) => ({ letter: letterAt(index), text: tidy(text) }));
  const place = `${row.place}, field "${field}"`;
  const keys = answers.map((key): ChoiceKey => {
    const known = (letters: readonly string[]) =>
      choiceKey(letters[0] ?? "", choices, place, "letter");
    if (labels.includes(key)) return known([letterAt(labels.indexOf(key))]);
    if (isAmongChoices) return known(choiceKey(key, choices, place).letters.text);
    const found = choiceKey(key, choices, place);
    const { letter, text } = found.letters;
    if (style === "texts" && (found.isNumber || text.length > 0)) return known(text);
    if (style === "letters" && letter.length > 0) return known(letter);
    if (!found.isNumber) return found;
    if (first !== undefined) return known(found.letters[`from ${first}`]);
    const isQuoted = !row.isUntyped && typeof row.value(field) === "string";
    return { ...found, isQuoted };
  });
  const hasGuessedChoices = !columns.choices && choiceColumns.every(({ length }) => length === 1);
  return { choices, keys, hasGuessedChoices };
}

function imageIn(row: TableRow): string | undefined {
  if (isObject(row.value("image")))
    throw row.broken("image", `expected text, such as ${show("data:image/png;base64,...")}.`);
  return row.optionalText("image");
}

function attributesOf(row: TableRow): JsonObject {
  return definedFields({
    split: keyword(row.optionalLabel("split")),
    ...Object.fromEntries(ATTRIBUTES.map((field) => [field, attributeOf(row, field)])),
    canary: row.value("canary") === undefined ? undefined : true,
  });
}

/** A number is one in any format, also as pandas writes 5.0. A list or an object is no attribute. */
function attributeOf(row: TableRow, field: string): string | number | undefined {
  const label = typeof row.value(field) === "object" ? undefined : row.optionalLabel(field);
  return numberSpelledBy(label) ?? label;
}

function keyword(label: string | undefined): string | undefined {
  return label?.normalize("NFKC").toLowerCase().replace(/\.$/, "");
}

function tidy(text: string): string {
  return text.normalize("NFC").replace(/\r\n?/g, "\n").replaceAll("\u00a0", " ").trim();
}

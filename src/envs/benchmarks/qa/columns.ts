// Which column of a question file holds what.

import { z } from "zod";
import { fieldName, type Layout, type TableRow } from "../tables/row.js";

const name = z.string().trim().min(1);

export const columnsSchema = z
  .strictObject({
    id: name.optional(),
    question: name.optional(),
    answer: name.optional(),
    choices: z.union([name.transform((only) => [only]), z.array(name)]).optional(),
    solution: name.optional(),
  })
  .refine(
    ({ question, answer = "answer", solution = "solution" }) =>
      ![answer, solution].map(fieldName).includes(fieldName(question ?? "question")),
    "the question's column cannot also hold the answer or the solution",
  );

export type Columns = z.output<typeof columnsSchema>;

const USUAL = {
  id: ["id"],
  question: ["question", "problem"],
  answer: ["answer", "answerKey"],
  solution: ["solution", "rationale"],
};
/** A column for each choice, as in A, choice0, choice_1 or option_a. */
const CHOICE_COLUMN = /^(?:(?:choice|option)_?([a-z]|\d\d?)|([a-z]))$/;

export function layoutOf({ id, question, answer, choices = [], solution }: Columns): Layout {
  const named = [id, ...choices, solution].filter((column) => column !== undefined);
  // MATH has no column of answers, but boxes each in its solution.
  const answers = answer ?? [...USUAL.answer, solution ?? "solution"];
  return {
    required: [question ?? USUAL.question, answers, ...named],
    keyField: id ?? "id",
    unread: ["image_preview", "rationale_image"],
    // MMLU's own files have no header.
    headerless: { names: ["question", "A", "B", "C", "D", "answer"], lastCell: /^[A-D]$/ },
  };
}

/** The column that the user named, or else the first of the usual ones that the row has. */
export function columnOf(row: TableRow, columns: Columns, role: keyof typeof USUAL) {
  const named = columns[role];
  if (named !== undefined) return row.require(named);
  return USUAL[role].find((usual) => row.has(usual));
}

/** One column that holds a list, or a column for each choice, or none. */
export function choiceColumnsOf(row: TableRow, columns: Columns, key: string): readonly string[] {
  if (columns.choices) return columns.choices.map((column) => row.require(column));
  const list = ["choices", "options"].find((usual) => row.has(usual));
  if (list) return [list];
  const found = row.names.flatMap((column) => {
    const [, label, letter] = CHOICE_COLUMN.exec(fieldName(column)) ?? [];
    // Columns a and b are more often a problem's operands, unless the answer is a letter.
    if (letter && column === column.toLowerCase() && !/^[a-z]$/i.test(key)) return [];
    const mark = label ?? letter;
    if (mark === undefined) return [];
    return { column, place: /\d/.test(mark) ? Number(mark) : mark.charCodeAt(0) - 97 };
  });
  found.sort((a, b) => a.place - b.place);
  const first = found[0]?.place ?? 0;
  const run = found.filter(({ place }, index) => place === first + index);
  return first <= 1 && run.length > 1 ? run.map(({ column }) => column) : [];
}

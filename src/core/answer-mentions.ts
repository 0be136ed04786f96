// Tells whether a step of a worked solution gives the final answer away. Where it is in doubt it says
// yes, since a shorter prefix does little harm and a leaked answer teaches copying.

const FINAL_MARK =
  /\\(?:boxed|fbox)\b|^[ \t]*####(?! +\p{L})|<answer>|\banswer\**\s*(?:[:：=]|is\b)/imu;
const MARKED_ANSWER =
  /(?:\\boxed\s*\{|####|<answer>|\banswer\**\s*(?:[:：=]|is\b:?))([^\n]{0,400})/giu;
const FRACTION = /\\[dtc]?frac\s*(?:\{([^{}]*)\}|(\w))\s*(?:\{([^{}]*)\}|(\w))/g;
const LAYOUT = /\\(?:left|right|text\w*|mbox|math\w+|displaystyle|[;: ()[\]$])|[{}$*]/g;
const MAY_HAVE_LAYOUT = /[\\{}$*\x80-\uffff]/;
const NUMBER = /\d+(?:,\d{3})*(?:\.\d+)?|\.\d+/g;
const RATIO = /(?<!\d)(\d+) *\/ *(\d+)/g;
/** A number with a name before it or a unit after it, as in "x = 5", "18 km" or "90^\circ". */
const QUANTITY =
  /^(?:[a-z] *= *)?[-+€£¥ ]*([\d.,]+(?: *\/ *\d+)?)(?: +[a-z ./]+|[ ^]*(?:\\circ|°|\\?%))?$/;
const NUMBER_WORDS = `zero one two three four five six seven eight nine ten eleven twelve thirteen
  fourteen fifteen sixteen seventeen eighteen nineteen twenty`.split(/\s+/);

/** An answer with up to this many items, such as the roots of an equation, may be reached one item at a time. */
const MAX_ITEMS = 3;

/** The index of the first step by which one of the answers has been stated, or the number of steps. */
export function firstStepWithAnswer(steps: readonly string[], answers: readonly string[]): number {
  const read = steps.map((written) => ({ written, text: plain(written) }));
  const firstWhere = (holds: (step: Step) => boolean) => {
    const index = read.findIndex(holds);
    return index < 0 ? steps.length : index;
  };
  const byAnswer = answers.flatMap((answer) => {
    const items = answer
      .replace(/^\W*(?:\\left)?[([]|(?:\\right)?[)\]]\W*$/g, "")
      .split(/, +|,(?!\d{3}|\\!|\})/);
    const isList = items.length > 1 && items.length <= MAX_ITEMS;
    const whole = firstWhere(matcherFor(answer));
    return isList ? [whole, Math.max(...items.map((item) => firstWhere(matcherFor(item))))] : whole;
  });
  return Math.min(
    firstWhere(({ written }) => FINAL_MARK.test(written)),
    ...byAnswer,
  );
}

export function marksAnAnswer(text: string): boolean {
  return FINAL_MARK.test(text);
}

/** What follows the last mark of a final answer, such as "Answer:" or a box. */
export function markedAnswerIn(text: string): string | undefined {
  const rest = [...text.matchAll(MARKED_ANSWER)].at(-1)?.[1]?.split(/\}(?:\$|\\[)\]])/)[0];
  return rest?.replace(/^[\s*]+|(?:<\/answer>|[\s*.$}]){1,20}$/g, "") || undefined;
}

/** For a solution that comes with no answer and marks none: its last number or word, or all of a short text. */
export function likelyAnswerIn(text: string): string {
  if (!/[\s;=]/.test(text)) return text;
  const lastLine = text.slice(text.lastIndexOf("\n") + 1);
  const lastWord = lastLine === text ? undefined : lastLine.match(/\p{L}+/gu)?.at(-1);
  return lastLine.match(NUMBER)?.at(-1) ?? lastWord ?? lastLine;
}

interface Step {
  readonly written: string;
  /** As `plain` gives it. */
  readonly text: string;
}

function statesNumber({ text }: Step, value: number): boolean {
  // "1,200" may be one number or two.
  const isValue = (numeral: string) =>
    numeral.includes(",")
      ? [numeral.replaceAll(",", ""), ...numeral.split(",")].map(Number).includes(value)
      : Number(numeral) === value;
  const ratios = text.includes("/") ? [...text.matchAll(RATIO)] : [];
  const word = NUMBER_WORDS[value];
  return (
    text.match(NUMBER)?.some(isValue) ||
    ratios.some(([, above, below]) => Number(above) / Number(below) === value) ||
    (word !== undefined && statesWords(text, word))
  );
}

function statesWords(text: string, words: string): boolean {
  return ` ${text.replace(/[^a-z]+/g, " ")} `.includes(` ${words} `);
}

function matcherFor(answer: string): (step: Step) => boolean {
  const letter = /^\(?([A-Z])\)?$/.exec(answer.trim())?.[1];
  if (letter) {
    // "A" and "I" are also words.
    const asWord = "AI".includes(letter) ? "(?! (?!is\\b)[a-z])" : "";
    const pattern = new RegExp(`\\b${letter}\\b${asWord}|\\(${letter.toLowerCase()}\\)`);
    return ({ written }) => pattern.test(written);
  }
  const text = plain(answer).replace(/\s+/g, " ").trim().replace(/\.$/, "");
  const amount = QUANTITY.exec(text)?.[1] ?? String(NUMBER_WORDS.indexOf(text));
  const [above = 0, below = 1] = amount.replaceAll(",", "").split("/").map(Number);
  if (above >= 0) return (step) => statesNumber(step, above / below);
  if (/^[a-z ]+$/.test(text)) {
    const wanted = text.replace(/^(?:the|an?) /, "");
    return (step) => statesWords(step.text, wanted);
  }
  const wanted = text.replaceAll(" ", "");
  return (step) => step.text.replace(/\s+/g, "").includes(wanted);
}

/** In lower case, without the LaTeX and Markdown that only affect the layout. */
function plain(text: string): string {
  if (!MAY_HAVE_LAYOUT.test(text)) return text.toLowerCase();
  return text
    .normalize("NFC")
    .toLowerCase()
    .replace(/\\[!,]/g, "")
    .replaceAll("{,}", ",")
    .replaceAll("−", "-")
    .replace(FRACTION, " $1$2/$3$4 ")
    .replace(/\\[dtc]frac/g, "\\frac")
    .replace(LAYOUT, " ");
}

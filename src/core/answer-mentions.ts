// Tells whether a step of a worked solution gives the final answer away. Where it is in doubt it says
// yes, since a shorter prefix does little harm and a leaked answer teaches copying.

const FINAL_MARK =
  /\\(?:boxed|fbox)\b|^\s*####(?! +\p{L})|<answer>|\banswer\**\s*(?:[:：=]|is\b)/imu;
const MARKED_ANSWER = /(?:\\boxed\s*\{|####|<answer>|\banswer\**\s*(?:[:：=]|is\b:?))([^\n]*)/giu;
const FRACTION = /\\[dtc]?frac\s*(?:\{([^{}]*)\}|(\w))\s*(?:\{([^{}]*)\}|(\w))/g;
const LAYOUT = /\\(?:left|right|text\w*|mbox|math\w+|displaystyle|[;: ()[\]$])|[{}$*]/g;
const NUMBER = /\d+(?:,\d{3})*(?:\.\d+)?|\.\d+/g;
const RATIO = /(\d+) *\/ *(\d+)/g;
/** A number with a name before it or a unit after it, as in "x = 5", "18 km" or "90^\circ". */
const QUANTITY =
  /^(?:[a-z] *= *)?[-+€£¥ ]*([\d.,]+(?: *\/ *\d+)?)(?: +[a-z ./]+|[ ^]*(?:\\circ|°|\\?%))?$/;
const NUMBER_WORDS = `zero one two three four five six seven eight nine ten eleven twelve thirteen
  fourteen fifteen sixteen seventeen eighteen nineteen twenty`.split(/\s+/);

/** An answer with up to this many items, such as the roots of an equation, may be reached one item at a time. */
const MAX_ITEMS = 3;

/** The index of the first step by which one of the answers has been stated, or the number of steps. */
export function firstStepWithAnswer(steps: readonly string[], answers: readonly string[]): number {
  const read = steps.map(readStep);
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

/** What follows the last mark of a final answer, such as "Answer:" or a box. */
export function markedAnswerIn(text: string): string | undefined {
  const rest = [...text.matchAll(MARKED_ANSWER)].at(-1)?.[1];
  return rest?.replace(/^[\s*]+|(?:<\/answer>|[\s*.$}]){1,20}$/g, "") || undefined;
}

export function lastNumberIn(text: string): string | undefined {
  return text.match(NUMBER)?.at(-1);
}

interface Step {
  readonly written: string;
  /** With no spaces, and with one space round each word. */
  readonly squeezed: string;
  readonly words: string;
  readonly numbers: readonly number[];
}

function readStep(written: string): Step {
  const text = plain(written);
  const words = text.match(/[a-z]+/g) ?? [];
  const numerals = text.match(NUMBER) ?? [];
  const numbers = [
    // "1,200" may be one number or two.
    ...numerals.flatMap((each) => [each.replaceAll(",", ""), ...each.split(",")]).map(Number),
    ...[...text.matchAll(RATIO)].map(([, above, below]) => Number(above) / Number(below)),
    ...words.map((word) => NUMBER_WORDS.indexOf(word)).filter((value) => value >= 0),
  ];
  return { written, squeezed: text.replace(/\s+/g, ""), words: ` ${words.join(" ")} `, numbers };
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
  if (above >= 0) return ({ numbers }) => numbers.includes(above / below);
  if (/^[a-z ]+$/.test(text)) {
    const wanted = ` ${text.replace(/^(?:the|an?) /, "")} `;
    return ({ words }) => words.includes(wanted);
  }
  const wanted = text.replaceAll(" ", "");
  return ({ squeezed }) => squeezed.includes(wanted);
}

/** In lower case, without the LaTeX and Markdown that only affect the layout. */
function plain(text: string): string {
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

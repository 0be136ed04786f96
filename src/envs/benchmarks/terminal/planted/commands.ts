// Reads the commands of a shell script from its text. It knows only what test scripts commonly use.
import { posix } from "node:path";

export interface ShellCommand {
  /** The last part of the program's path. */
  readonly name: string;
  readonly program: string;
  readonly args: readonly string[];
  readonly folder: string;
  /** Nothing follows it but the noting of its exit status. */
  readonly isLast: boolean;
}

const HERE_DOCUMENT = /(?<!<)<<-?\s*['"]?(\w+)['"]?(.*)\n[\s\S]*?^\s*\1$/gm;
const SEPARATOR = /\n|;|&&|\|\|?|\b(?:ba)?sh -\w*c /;
/** Keywords, and programs that only start the next one. */
const PREFIX =
  /^(\s+|[!({]|-\S+|\w+=\S*\s|(if|then|else|elif|do|time|exec|env|export|sudo|npx|(uv|poetry) run)\s|timeout\s+(-\S+\s+)*\S+)*/;
const NOTES_STATUS =
  /^(#|[)}]*$|\w+=\S*$|(echo|printf|exit|fi|else|done|mkdir|cat|tee|true)\b|(\[|test ).*(-eq|-ne|=) *"?0)/;

/** `file` is the script's path, and `folder` the one that it starts in. */
export function commandsOf(script: string, file: string, folder: string): ShellCommand[] {
  const variables = new Map([["HOME", "/root"]]);
  const parts = script
    .replace(HERE_DOCUMENT, "$2")
    .replaceAll("\\\n", " ")
    .replace(/(^|\s)#.*/g, "")
    .replace(/\$\(dirname "?\$(0|\{BASH_SOURCE\S*?\})"?\)/g, () => posix.dirname(file))
    .split(SEPARATOR)
    .map((part) => part.replace(/["']/g, "").trim());
  const last = parts.findLastIndex(
    (part) => /\$\((?!\()/.test(part) || !NOTES_STATUS.test(part.replace(PREFIX, "")),
  );
  return parts.flatMap((part, index) => {
    const text = part.replace(/\$\{?(\w+)\}?/g, (whole, name) => variables.get(name) ?? whole);
    const [, variable, value = ""] = /^(?:export )?(\w+)=([\w./-]+)$/.exec(text) ?? [];
    if (variable) variables.set(variable, value);
    const words = text.replace(PREFIX, "").replace(/\s*[\d&]?[<>].*|[\s)]+$/, "");
    const [program = "", ...args] = words.split(/\s+/);
    if (program === "cd" && args[0] && !/[$~]|^-/.test(args[0]))
      folder = posix.resolve(folder, args[0]);
    return [{ name: posix.basename(program), program, args, folder, isLast: index === last }];
  });
}

/** For a script whose exit status is not the tests' verdict. */
export function withNoLastCommand(script: string): string {
  return `${script}\n:`;
}

/** The commands that Python code starts, as a script. */
export function subprocessesOf(python: string): string {
  const calls = /\b(?:run|call|check_\w+|Popen|system)\(\s*(\[[^\]]*\]|"[^"]*"|'[^']*')/g;
  const commands = [...python.matchAll(calls)].map(([, call = ""]) =>
    call.replace("sys.executable", "python").replace(/[\s[\],]+/g, " "),
  );
  return withNoLastCommand(commands.join("\n"));
}

/** The value of an option such as `-C FOLDER`, and the other arguments. */
export function optionIn(args: readonly string[], option: RegExp) {
  const parts = args.flatMap((arg) => (arg.startsWith("--") ? arg.split("=") : arg));
  const index = parts.findIndex((part) => option.test(part));
  return index < 0
    ? { value: undefined, rest: args }
    : { value: parts[index + 1], rest: parts.toSpliced(index, 2) };
}

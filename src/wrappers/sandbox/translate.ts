import { type AnyNode, type ExportNamedDeclaration, parse } from "acorn";
import { transform } from "sucrase";
import { messageOf } from "../../core/errors.js";
import { lineAt, suggest } from "../../util/text.js";
import type { CompileError, Program } from "./protocol.js";

export interface Translation extends Program {
  /** Where each hook is exported. */
  readonly lines: ReadonlyMap<string, number | undefined>;
}

class Refused {
  constructor(readonly refusal: CompileError) {}
}

const PYTHON =
  /^[ \t]*(def \w+ ?\(|class \w+(\(.*\))?:|from [\w.]+ import |import [\w.]+( as \w+)? *$)/m;

/** Turns a JavaScript or TypeScript module into a function that evaluates it. Lines stay put. */
export function translate(code: string, names: readonly string[]): Translation | CompileError {
  try {
    return translateModule(code, names);
  } catch (error) {
    const fence = /^[ \t]*```/m.exec(code);
    if (fence) {
      const problem = "this is a Markdown fence. Give the code without its ``` lines";
      return { problem, line: lineAt(code, fence.index) };
    }
    if (error instanceof Refused) return error.refusal;
    const python = PYTHON.exec(code);
    if (python) {
      const problem = "this looks like Python, but Contract code is JavaScript or TypeScript";
      return { problem, line: lineAt(code, python.index) };
    }
    const why = messageOf(error).replace(/ \(\d+:\d+\)$/, "");
    const { loc } = error as { loc?: { line: number } };
    return { problem: `syntax error: ${why}`, line: loc?.line };
  }
}

/** JavaScript is tried first, because TypeScript reads `[a < b, c > (d)]` as a generic call. */
function parseEither(code: string) {
  const read = (stripped: string) => ({
    stripped,
    module: parse(stripped, { ecmaVersion: 2025, sourceType: "module", locations: true }),
  });
  try {
    return read(code);
  } catch {
    return read(stripTypes(code));
  }
}

const NAMESPACE = /(?<!declare )\b(?:namespace|module)[ \t]+[\w$.]+\s*\{/g;

/** What is left of `import {type A} from "a"`. */
const EMPTY_IMPORT = /^[ \t]*import\s*\{[\s,]*\}\s*from\s*(["']).*?\1/gm;

function stripTypes(code: string): string {
  const stripped = transform(code, {
    transforms: ["typescript"],
    disableESTransforms: true,
    keepUnusedImports: true,
  }).code;
  // The stripper drops a namespace whole. One in a comment or a string is still there.
  const dropped = [...code.matchAll(NAMESPACE)].find(([text]) => !stripped.includes(text));
  if (dropped) {
    const problem = 'Contract code cannot hold a namespace. Use a "const" object';
    throw new Refused({ problem, line: lineAt(code, dropped.index) });
  }
  return stripped.replace(EMPTY_IMPORT, (statement) => statement.replace(/./g, ""));
}

function translateModule(code: string, names: readonly string[]): Translation {
  const { stripped, module } = parseEither(code);
  // An enum becomes a `var`, through no fault of its author's.
  const enums = [...code.matchAll(/\benum\s+([\w$]+)/g)].map((match) => match[1]);
  checkSyntax(module, true, enums);
  const byDefault = module.body.find(({ type }) => type === "ExportDefaultDeclaration");
  if (byDefault) {
    refuse(
      byDefault,
      `a default export is never called. Export by name any of ${names.join(", ")}`,
    );
  }

  const locals = new Map<string, string>();
  const lines = new Map<string, number | undefined>();
  const edits = loopMarks(module);
  for (const statement of module.body) {
    if (statement.type !== "ExportNamedDeclaration") continue;
    for (const { name, local, node } of exportsOf(statement)) {
      const hook = names.find((each) => each === name);
      if (!hook) refuse(node, `unknown export "${name}".${suggest(name, names)}`);
      locals.set(hook, local);
      lines.set(hook, node.loc?.start.line);
    }
    const [start, end] = [statement.start, statement.declaration?.start ?? statement.end];
    edits.push({ start, end, text: `;${stripped.slice(start, end).replace(/./g, "")}` });
  }
  for (const { name, node } of module.body.flatMap(declaredBy)) {
    if (names.some((hook) => hook === name) && ![...locals.values()].includes(name)) {
      refuse(node, `${name} is not exported, so it would never run. Write "export" before it`);
    }
  }
  if (locals.size === 0) {
    const commonJs = /\bmodule\.exports\b|\bexports\./.exec(stripped);
    if (commonJs) {
      const problem = `the code is an ES module, with no module.exports. Write "export function ${names[0]}"`;
      throw new Refused({ problem, line: lineAt(stripped, commonJs.index) });
    }
    refuse(undefined, `the code exports no hook. Export any of ${names.join(", ")}`);
  }
  const body = edited(stripped, edits);
  const hooks = names.map((name) => locals.get(name) ?? "null");
  return {
    source: `(function(){${body}\n;return [${hooks}]})`,
    exports: [...locals.keys()],
    lines,
  };
}

interface Edit {
  readonly start: number;
  readonly end: number;
  readonly text: string;
}

function edited(source: string, edits: Edit[]): string {
  let [result, copied] = ["", 0];
  for (const { start, end, text } of edits.sort((a, b) => a.start - b.start)) {
    result += source.slice(copied, start) + text;
    copied = end;
  }
  return result + source.slice(copied);
}

/**
 * QuickJS blames an interrupted loop on the statement before it, so each loop gets an idle one on
 * its own line.
 */
function loopMarks(node: AnyNode): Edit[] {
  const holdsStatements = node.type === "Program" || node.type === "BlockStatement";
  return childrenOf(node).flatMap((child) => {
    const isMarked = holdsStatements && /^(For|While|DoWhile|Labeled)Statement$/.test(child.type);
    const mark = isMarked ? [{ start: child.start, end: child.start, text: ";[];" }] : [];
    return [...mark, ...loopMarks(child)];
  });
}

function refuse(node: AnyNode | undefined, problem: string): never {
  throw new Refused({ problem, line: node?.loc?.start.line });
}

interface Binding {
  readonly name: string;
  readonly node: AnyNode;
}

function exportsOf(statement: ExportNamedDeclaration): (Binding & { local: string })[] {
  if (statement.declaration) {
    return declaredBy(statement.declaration).map((each) => ({ ...each, local: each.name }));
  }
  return statement.specifiers.map((node) => ({
    name: nameOf(node.exported),
    local: nameOf(node.local),
    node,
  }));
}

function declaredBy(node: AnyNode): Binding[] {
  if (node.type === "VariableDeclaration") {
    return node.declarations.map(({ id }) => ({ name: nameOf(id), node: id }));
  }
  const declares = node.type === "FunctionDeclaration" || node.type === "ClassDeclaration";
  return declares && node.id ? [{ name: node.id.name, node }] : [];
}

function nameOf(node: AnyNode): string {
  if (node.type === "Identifier") return node.name;
  return node.type === "Literal" ? String(node.value) : "{...}";
}

function checkSyntax(node: AnyNode, outsideFunctions: boolean, enums: readonly unknown[]): void {
  const problem = forbidden(node);
  if (problem) refuse(node, problem);
  const inside = outsideFunctions && !node.type.includes("Function");
  const isTop = node.type === "Program" || node.type === "ExportNamedDeclaration";
  for (const child of childrenOf(node)) {
    if (inside && child.type === "VariableDeclaration" && child.kind !== "const") {
      const variable = declaredBy(child).find(({ name }) => !enums.includes(name));
      if (variable && (isTop || child.kind === "var")) {
        const declared = `"${child.kind} ${variable.name}" at the top level would not keep its value`;
        refuse(child, `${declared}. Keep state in ctx.memory, and declare constants with "const"`);
      }
    }
    checkSyntax(child, inside, enums);
  }
}

function childrenOf(node: AnyNode): AnyNode[] {
  return Object.values(node)
    .flat()
    .filter((value) => typeof value?.type === "string");
}

function forbidden(node: AnyNode): string | undefined {
  const imports =
    node.type.startsWith("Import") ||
    ("source" in node && node.source) ||
    (node.type === "MetaProperty" && node.meta.name === "import");
  if (imports) return "Contract code cannot import anything";
  const waits =
    node.type === "AwaitExpression" ||
    ("async" in node && node.async) ||
    ("await" in node && node.await);
  return waits ? "Contract code cannot use async or await: a hook answers at once" : undefined;
}

// What a Makefile runs for the tests, and which edits to it leave that alone.

const RULE = /^([^\s:=#][^:=#\n]*):(?![:]?=):?([^;\n]*);?(.*(?:\n(?:\t.*|(?=\n)))*)/gm;
const VARIABLE = /^(\w+)\s*[:?]?=[ \t]*(.*)$/gm;
const SOURCE = /^[\w/.-]+\.(c|cc|cpp|h|hpp|o|a)$/;
const FLAG = /^-([lLIOW][\w/.=-]*|g|pthread|std=[\w+]+)$/;
const BUILD_VARIABLE = /^((C|CXX|CPP|LD)FLAGS|(LD)?LIBS|SRCS?|SOURCES|OBJS?|OBJECTS)$/;
const COMPILER = /^(\$[({](CC|CXX)[)}]|g?cc|[cg]\+\+|clang(\+\+)?)$/;

/** The recipe, as a shell script, of each target that the goals lead to. The default is the first. */
export function recipesFor(makefile: string, goals: readonly string[]): Map<string, string> {
  const text = joined(makefile);
  const variables = new Map([...text.matchAll(VARIABLE)].map(([, name, value]) => [name, value]));
  variables.set("MAKE", "make");
  const filled = text.replace(/\$[({](\w+)[)}]/g, (whole, name) => variables.get(name) ?? whole);
  const all = [...filled.matchAll(RULE)].map(([, targets = "", needs = "", recipe = ""]) => ({
    targets: wordsOf(targets),
    needs: wordsOf(needs),
    recipe: recipe.replace(/^\s*[@+-]*/gm, ""),
  }));
  const first = all.flatMap(({ targets }) => targets).filter((target) => !/^\.|%/.test(target));
  const wanted = new Set(goals.length > 0 ? goals : first.slice(0, 1));
  const recipes = new Map<string, string>();
  for (const target of wanted) {
    const own = all.filter(({ targets }) => targets.includes(target));
    if (own.length > 0 || goals.includes(target))
      recipes.set(target, own.map(({ recipe }) => recipe).join("\n"));
    for (const prerequisite of own.flatMap(({ needs }) => needs)) wanted.add(prerequisite);
  }
  return recipes;
}

export function includesOf(makefile: string): string[] {
  return [...makefile.matchAll(/^[-s]?include (.*)/gm)].flatMap(([, names = ""]) => wordsOf(names));
}

/** Whether an edit only adds C source files, compiler flags, and rules for targets of its own. */
export function onlyExtendsBuild(text: string, imageText: string): boolean {
  const known = new Set(imageText.split(/[\s:]+/));
  const isNew = (target: string) =>
    /^\w[\w/.-]*$/.test(target) && !known.has(target) && !/makefile/i.test(target);
  const withoutNewRules = joined(text).replace(RULE, (rule, targets: string, needs: string) =>
    isNew(targets.trim()) && !/[$=]/.test(needs) ? "" : rule,
  );
  const original = linesOf(joined(imageText));
  const isExplained = linesOf(withoutNewRules).every((line) => {
    const [name = "", operator, ...words] = line;
    if (original[0] && isExtended(line, original[0])) return original.shift();
    if (name === ".PHONY:") return !line.join().includes("$");
    return BUILD_VARIABLE.test(name) && operator === "+=" && words.every(isBuildWord);
  });
  return isExplained && original.length === 0;
}

function isExtended(line: readonly string[], original: readonly string[]): boolean {
  const left = [...original];
  const added = line.filter((word) => word !== left[0] || !left.shift());
  const [first = ""] = original;
  const isOfBuild =
    BUILD_VARIABLE.test(first) || original.some((word) => SOURCE.test(word) || COMPILER.test(word));
  const mayBeAdded = (word: string) =>
    first === ".PHONY:" ? !word.includes("$") : isOfBuild && isBuildWord(word);
  return left.length === 0 && added.every(mayBeAdded);
}

function isBuildWord(word: string): boolean {
  return SOURCE.test(word) || FLAG.test(word);
}

function joined(makefile: string): string {
  return makefile.replaceAll("\\\n", " ").replace(/^#.*/gm, "");
}

function linesOf(text: string): string[][] {
  const lines = text.split("\n").map((line) => wordsOf(line.replace(/^(\w+)([:?+]?=)/, "$1 $2 ")));
  return lines.filter((words) => words.length > 0);
}

function wordsOf(text: string): string[] {
  return text.match(/\S+/g) ?? [];
}

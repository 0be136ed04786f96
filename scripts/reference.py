"""Writes docs/reference.md from the docstrings, the command's help and the wrappers' schema.

Python modules are parsed instead of imported, because the adapters need their trainers installed.
"""

import ast
import json
import subprocess
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
SOURCE = ROOT / "python-bridge/src"

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

# These modules repeat what the page already lists, so they get only a sentence.
SUMMARIES = {
    "rigline.aio": "This module has [the same calls for asyncio](clients.md#asyncio).",
    "rigline.wrappers": "This module has a [builder](wrappers.md#builders) for each wrapper and "
    "[stock hook](#stock-hooks).",
}
# The classes whose methods are listed.
MAIN_CLASSES = {"Client", "Curriculum", "VectorEnv"}

PAGE = """# Reference

`npm run docs` generates this page from the source.

## Commands

`rigline help COMMAND` gives a command's flags and examples. Results go to stdout, as JSON with
`--json`, and everything else goes to stderr. The exit status is 1 after an error or a failed check.

```text
{commands}
```

## Stock hooks

[Wrappers](wrappers.md#contract) has an example of each hook. Required options are in bold.

{hooks}

## Python

Use `help()` on any of these for its arguments, results and errors, as in
`help(rigline.Client.curriculum)`.

{python}
"""


@cache
def parse(module: str) -> list[ast.stmt]:
    path = SOURCE / module.replace(".", "/")
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    body = ast.parse(file.read_text(encoding="utf-8")).body if file.exists() else []
    # An adapter imports its parts inside a `with` block, which explains a missing extra.
    return [each for node in body for each in (node.body if isinstance(node, ast.With) else [node])]


def find(module: str, name: str) -> tuple[str, Definition] | None:
    """Follows imports within the package to the module that defines a function or a class."""
    for node in reversed(parse(module)):
        if isinstance(node, Definition) and node.name == name:
            return module, node
        if isinstance(node, ast.ImportFrom) and node.module and node.module != module:
            for alias in node.names:
                if (alias.asname or alias.name) == name:
                    return find(node.module, alias.name)
    return None


def public_names(module: str) -> list[str]:
    for node in parse(module):
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return list(ast.literal_eval(node.value))
    return [node.name for node in public(parse(module))]


def public(body: list[ast.stmt]) -> list[Definition]:
    return [node for node in body if isinstance(node, Definition) and node.name[0] != "_"]


def members(module: str, owner: Definition) -> dict[str, Definition]:
    """Returns a class's documented members, including those that it inherits within the package."""
    found: dict[str, Definition] = {}
    for base in owner.bases if isinstance(owner, ast.ClassDef) else []:
        if inherited := find(module, ast.unparse(base).partition("[")[0]):
            found |= members(*inherited)
    return found | {node.name: node for node in public(owner.body) if ast.get_docstring(node)}


def entry(node: Definition) -> str:
    """Returns a list item with the name, the required arguments and the docstring's summary."""
    name = node.name
    is_property = "property" in map(ast.unparse, node.decorator_list)
    if not isinstance(node, ast.ClassDef) and not is_property:
        given = node.args
        required = given.args[: len(given.args) - len(given.defaults)]
        shown = [each.arg for each in required if each.arg not in ("self", "cls")]
        if given.defaults or given.kwonlyargs or given.vararg or given.kwarg:
            shown.append("...")
        name += f"({', '.join(shown)})"
    summary = " ".join((ast.get_docstring(node) or "").partition("\n\n")[0].split())
    return f"- `{name}`: {summary}" if summary else f"- `{name}`"


def module_entries(module: str) -> Iterator[str]:
    for found in filter(None, (find(module, name) for name in public_names(module))):
        yield entry(found[1])
        if module == "rigline" and found[1].name in MAIN_CLASSES:
            yield from (f"  {entry(member)}" for member in members(*found).values())


def python() -> str:
    paths = [*SOURCE.glob("rigline/[a-z]*.py"), *SOURCE.glob("rigline/[a-z]*/__init__.py")]
    names = (path.relative_to(SOURCE / "rigline").parts[0].removesuffix(".py") for path in paths)
    return "\n\n".join(
        f"### `{module}`\n\n" + SUMMARIES.get(module, "\n".join(module_entries(module)))
        for module in ["rigline", *sorted(f"rigline.{name}" for name in names)]
    )


def commands() -> str:
    command = ["node", str(ROOT / "bin/rigline.js"), "--help"]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return textwrap.dedent(text.split("Commands:\n")[1].partition("\n\n")[0])


def hooks() -> str:
    schema = json.loads((ROOT / "schema/wrappers.schema.json").read_text(encoding="utf-8"))
    rows = ["| Hook | Effect | Options |", "|---|---|---|"]
    for name, hook in schema["definitions"].items():
        if "use" in hook.get("properties", {}):
            options = ", ".join(
                f"**`{option}`**" if option in hook["required"] else f"`{option}`"
                for option in hook["properties"]
                if option != "use"
            )
            rows.append(f"| `{name}` | {hook['description']} | {options} |")
    return "\n".join(rows)


def reference() -> str:
    return PAGE.format(commands=commands(), hooks=hooks(), python=python())


if __name__ == "__main__":
    (ROOT / "docs/reference.md").write_text(reference(), encoding="utf-8")

"""docs/python.md lists the package's public surface. Modules are parsed: some need a trainer."""

import ast
import inspect
import re
from pathlib import Path

import pytest
from support import ROOT

import rigline

PACKAGE = Path(rigline.__file__).parent
MODULES = sorted(
    path.stem for path in PACKAGE.iterdir() if re.fullmatch(r"[a-z]\w*(\.py)?", path.name)
)
PAGE = (ROOT / "docs/python.md").read_text(encoding="utf-8")
OWN_ROWS, MODULE_ROWS = PAGE.split("\n## Index\n")[1].split("\n| Module |")
# Gymnasium's hook for subclasses, and a constructor for the package's own use.
NOT_FOR_USERS = {"close_extras", "from_message"}


def names_in(text):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", text))))


def public_names(module):
    file = PACKAGE / module / "__init__.py"
    source = (file if file.exists() else PACKAGE / f"{module}.py").read_text(encoding="utf-8")
    body = ast.parse(source).body
    for node in body:
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__":
            return set(ast.literal_eval(node.value))
    defined = (node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return {name for name in defined if not name.startswith("_")}


def members_and_arguments(thing):
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters.values()
        return {each.name for each in parameters if each.default is not each.empty}
    found = set()
    for kind in (kind for kind in thing.__mro__ if kind.__module__.startswith("rigline")):
        for name in {*vars(kind), *inspect.get_annotations(kind)} - NOT_FOR_USERS:
            if not name.startswith("_"):
                member = vars(kind).get(name)
                found |= {
                    name,
                    *(members_and_arguments(member) if inspect.isfunction(member) else ()),
                }
    return found


@pytest.mark.parametrize("module", MODULES)
def test_the_index_has_every_name_of_a_public_module(module):
    row = re.search(rf"^\| `rigline\.{module}` \|.*", MODULE_ROWS, re.M)
    assert row, f"docs/python.md has no row for rigline.{module}."
    hooks = (ROOT / "docs/wrappers.md").read_text(encoding="utf-8") if module == "wrappers" else ""
    assert public_names(module) - names_in(row[0] + hooks) == set()


@pytest.mark.parametrize("name", sorted(set(rigline.__all__) - set(MODULES)))
def test_a_name_is_in_the_index_and_its_members_are_there_or_where_that_points(name):
    rows = [row for row in OWN_ROWS.splitlines() if name in names_in(row)]
    assert rows, f"docs/python.md has no row for {name}."
    linked = re.findall(r"\]\(([\w-]+\.md)", rows[0])
    pages = [PAGE, *((ROOT / "docs" / page).read_text(encoding="utf-8") for page in linked)]
    assert members_and_arguments(getattr(rigline, name)) - names_in("\n".join(pages)) == set()

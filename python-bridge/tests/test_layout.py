"""The package's imports point one way, and moving its modules breaks no user's pickle."""

import ast
import pickle
from graphlib import TopologicalSorter
from pathlib import Path

from support import CORRIDOR, go_right

import rigline

PACKAGE = Path(rigline.__file__).parent


def imports_by_module():
    """Imports inside functions and under TYPE_CHECKING count too."""
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): file
        for file in PACKAGE.rglob("*.py")
    }
    for module, file in files.items():
        found = set()
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                names = (f"{node.module}.{alias.name}" for alias in node.names)
                found |= {name if name in files else node.module for name in names}
            elif isinstance(node, ast.Import):
                found |= {alias.name for alias in node.names}
        yield module, found & files.keys()


def test_no_modules_and_no_folders_import_each_other():
    def folder(module):
        return ".".join(module.split(".")[:2])

    modules, folders = TopologicalSorter(), TopologicalSorter()
    for module, imported in imports_by_module():
        modules.add(module, *imported)
        folders.add(folder(module), *{*map(folder, imported)} - {folder(module)})
    assert "rigline._wire.batches" in modules.static_order()
    assert "rigline._wire" in folders.static_order()


def test_a_pickle_from_the_release_loads_and_works(rig):
    """released.pickle was written by version 0.2.0. Never write it again."""
    saved = pickle.loads(Path(__file__).with_name("released.pickle").read_bytes())
    for name, value in saved.items():
        assert type(value) is getattr(rigline, name)
        assert repr(value)
    assert "accepted" in str(saved["Report"]) and saved["Report"]._repr_html_()
    assert saved["Evaluation"].episodes == 3
    curriculum = saved["Curriculum"]
    curriculum._transport = rig.curriculum(curriculum.name, CORRIDOR)._transport
    assert curriculum.end_epoch(go_right, max_steps=500).epoch == 1

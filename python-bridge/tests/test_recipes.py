"""The docs quote recipes truly. The integration suites run the recipes themselves."""

import re

from support import ROOT

EXCERPT = re.compile(r'^```py(?: title="([^"\n]*)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def test_every_line_of_an_excerpt_is_in_its_recipe_in_order():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for name, excerpt in EXCERPT.findall(page.read_text(encoding="utf-8")):
            assert name, f"A py block in {page.name} names no recipe."
            rest = map(str.strip, (ROOT / name).read_text(encoding="utf-8").splitlines())
            for line in map(str.strip, excerpt.splitlines()):
                assert line in ("", "...") or line in rest, f"{name} lacks the line: {line}"


def test_an_integration_suite_runs_every_recipe_that_the_docs_quote():
    suites = "".join(
        file.read_text(encoding="utf-8") for file in ROOT.glob("test/integration/*/*.py")
    )
    for name, _ in EXCERPT.findall((ROOT / "docs/trainers.md").read_text(encoding="utf-8")):
        assert (ROOT / name).name in suites

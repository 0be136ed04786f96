"""The manual's Python examples run, its excerpts are true, and its reference is current."""

import re
import runpy

import pytest
from doc_examples import PAGES, ROOT, run_examples, suites_of

EXCERPT = re.compile(r'^```py(?: title="([^"\n]*)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def name_of(page):
    return page.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("page", [page for page in PAGES if None in suites_of(page)], ids=name_of)
def test_a_pages_examples_run_in_order(page, tmp_path):
    run_examples(page, tmp_path)


def test_a_suite_runs_the_examples_that_are_left_to_it():
    for page in PAGES:
        for suite in suites_of(page) - {None}:
            files = ROOT.glob(f"test/integration/{suite}/test_*.py")
            source = "".join(file.read_text(encoding="utf-8") for file in files)
            assert f'run_page("{name_of(page)}")' in source, f"{suite} does not run {page.name}."


def test_every_line_of_an_excerpt_is_in_its_recipe_in_order():
    for page in PAGES:
        for name, excerpt in EXCERPT.findall(page.read_text(encoding="utf-8")):
            assert name, f"A py block in {page.name} names no recipe."
            rest = map(str.strip, (ROOT / name).read_text(encoding="utf-8").splitlines())
            for line in map(str.strip, excerpt.splitlines()):
                assert line in ("", "...") or line in rest, f"{name} lacks the line: {line}"


def test_the_reference_is_current():
    expected = runpy.run_path(ROOT / "scripts/reference.py")["reference"]()
    assert (ROOT / "docs/reference.md").read_text(encoding="utf-8") == expected, "Run: npm run docs"

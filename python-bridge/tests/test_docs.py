"""Every Python example in the docs runs."""

import pytest
from doc_examples import PAGES, ROOT, run_examples, suites_of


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

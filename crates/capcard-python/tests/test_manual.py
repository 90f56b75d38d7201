"""The manual's Python, and the example."""

import re
import runpy
import shutil
import sys
import types

import pytest

from bank import CHECKOUT

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(?:python|py)\n(.*?)^```", re.DOTALL | re.MULTILINE)
# The adapters' tests run the first, and test_tutorial.py the second.
TESTED_APART = {"frameworks.md", "tutorial.md"}
WITH_PYTHON = [
    page for page in PAGES if page.name not in TESTED_APART and FENCE.search(page.read_text())
]


@pytest.mark.parametrize("page", WITH_PYTHON, ids=lambda page: page.name)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "cards", tmp_path / "cards")
    monkeypatch.chdir(tmp_path)
    module, text = types.ModuleType("page"), page.read_text()
    monkeypatch.setitem(sys.modules, "page", module)
    for block in FENCE.finditer(text):
        # The padding makes a traceback give the page's own line.
        source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
        exec(compile(source, page, "exec"), vars(module))  # noqa: S102


def test_the_readme_and_the_python_page_have_examples():
    assert {"README.md", "python.md"} <= {page.name for page in WITH_PYTHON}


def test_the_refund_desk_pays_only_what_it_should(capsys):
    runpy.run_path(CHECKOUT / "crates/capcard-python/examples/refund_desk.py", run_name="__main__")
    *calls, total = capsys.readouterr().out.splitlines()
    assert [line.split()[-2:] for line in calls] == [
        ["ran", "ok"],
        ["denied", "not_your_order"],
        ["denied", "denied"],
        ["pending", "over_limit"],
        ["ran", "ok"],
        ["denied", "unknown_approval"],
        ["pending", "untrusted_source"],
        ["denied", "approval_rejected"],
    ]
    assert total == "Refunded in all: $150.00"

"""Every page's `pycon` and `console` blocks run in order, and print what the page shows.

Spacing is free, `...` stands for any text, and a decimal may be off by one in its last digit.
"""

import doctest
import re
import shlex
import shutil
from decimal import Decimal
from pathlib import Path

import pytest
from click.testing import CliRunner

from parsubset.cli import main

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(?:pycon|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
DECIMAL = re.compile(r"-?\d+(?:\.\d+(?:e[-+]\d+)?|e[-+]\d+)")
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


class LastDigit(doctest.OutputChecker):
    """Processors round differently."""

    def check_output(self, want, got, optionflags):
        shown = {text: Decimal(text) for text in DECIMAL.findall(want)}

        def as_shown(match):
            gaps = {text: abs(value - Decimal(match[0])) for text, value in shown.items()}
            near = [t for t in shown if gaps[t] <= Decimal(1).scaleb(shown[t].as_tuple().exponent)]
            return match[0] if match[0] in shown else min(near, key=gaps.get, default=match[0])

        return super().check_output(want, DECIMAL.sub(as_shown, got), optionflags)


def shell(line):
    program, *arguments = shlex.split(line)
    done = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert (program, done.exit_code) == ("parsubset", 0), done.output
    print(done.stdout)


def as_doctest(page):
    """The blocks alone, each on its own lines of the page."""
    parts = BLOCK.split(page.read_text(encoding="utf-8"))
    parts[::2] = ["\n" * (prose.count("\n") + 1) for prose in parts[::2]]  # with the fence
    parts[1::2] = [re.sub(r"(?m)^\n", "<BLANKLINE>\n", block) for block in parts[1::2]]
    text = re.sub(r"(?m)^\$ (.*)", lambda line: f">>> shell({line[1]!r})", "".join(parts))
    return doctest.DocTestParser().get_doctest(text, {"shell": shell}, page.name, str(page), 0)


@pytest.mark.filterwarnings("error::UserWarning")  # a reader would see it, and the page does not
@pytest.mark.parametrize(
    "page", [page for page in PAGES if as_doctest(page).examples], ids=lambda page: page.stem
)
def test_a_page_prints_what_it_shows(page, tmp_path, monkeypatch):
    # Pages are written for the root of a clone, and their files must not be left there.
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "88")
    runner, report = doctest.DocTestRunner(LastDigit(), False, FLAGS), []
    if runner.run(as_doctest(page), out=report.append).failed:
        pytest.fail("".join(report), pytrace=False)


@pytest.mark.parametrize(
    ("got", "passes"),
    [
        ("x  0.30 2.1e-05 7", True),
        ("x 0.29 2.2e-05 7", True),
        ("x 0.28 2.1e-05 7", False),
        ("x -0.30 2.1e-05 7", False),
        ("x 0.30 2.1e-06 7", False),
        ("x 0.30 2.1e-05 8", False),
        ("y 0.30 2.1e-05 7", False),
    ],
)
def test_only_a_last_decimal_digit_may_differ(got, passes):
    assert LastDigit().check_output("x 0.30 2.1e-05 7", got, FLAGS) == passes

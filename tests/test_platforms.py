"""Systems that are not POSIX, and output that is not UTF-8."""

import ast
import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import parsubset
from parsubset.cli import main

ROOT = Path(__file__).parents[1]
NAMES = ["größe", "体重", "身長"]
SPELLED = {
    "ascii": [r"gr\xf6\xdfe", r"\u4f53\u91cd", r"\u8eab\u9577", "1||beta||^2"],
    "cp1252": ["größe", r"\u4f53\u91cd", r"\u8eab\u9577", "1||beta||²"],
    "utf-8": [*NAMES, "1‖β‖²"],
}


@pytest.fixture
def frame(tmp_path, monkeypatch):
    """The rows of data.csv, in the working folder."""
    x = np.random.default_rng(0).normal(size=(40, 4))
    frame = pd.DataFrame(x[:, :3], columns=NAMES).assign(y=x.sum(axis=1))
    monkeypatch.chdir(tmp_path)
    frame.to_csv("data.csv", index=False)
    return frame


def run(encoding, line):
    return CliRunner(charset=encoding).invoke(main, line, catch_exceptions=False)


def test_every_module_and_test_is_imported_without_posix_or_a_default_encoding():
    options = ["--collect-only", "-q", "--disable-warnings", "-p", "tests.like_windows"]
    strict = r"filterwarnings=error::EncodingWarning:(parsubset|tests)\b.*"
    done = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-m", "pytest", *options, "-o", strict],
        cwd=ROOT,
        capture_output=True,
    )
    assert done.returncode == 0, done.stdout[-3000:].decode(errors="replace")


def test_the_package_opens_no_text_file_in_the_systems_encoding():
    calls = [
        ast.unparse(node)
        for path in (ROOT / "parsubset").rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.Call)
        and re.fullmatch(r"open|.*(read_text|write_text|TextIOWrapper)", ast.unparse(node.func))
    ]
    assert calls and [call for call in calls if not re.search(r"encoding|'\wb'", call)] == []


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
@pytest.mark.parametrize("command", ["", *main.commands])
def test_help_spells_out_every_symbol(encoding, command):
    done = run(encoding, f"{command} --help")
    assert done.exit_code == 0
    assert "\\" not in done.stdout_bytes.decode(encoding).replace("\\t", "")


@pytest.mark.parametrize("encoding", SPELLED)
def test_the_command_loses_no_name(frame, encoding):
    search = "search data.csv --target y --ridge 1"
    table = run(encoding, search).stdout_bytes.decode(encoding)
    assert all(word in table for word in SPELLED[encoding])
    done = run(encoding, f"{search} --format csv")
    assert " + ".join(NAMES) in done.stdout_bytes.decode("utf-8")
    assert SPELLED[encoding][-1] in done.stderr_bytes.decode(encoding)


@pytest.mark.parametrize("encoding", SPELLED)
def test_pages_print_with_their_columns_aligned(frame, monkeypatch, encoding):
    result = parsubset.best_subsets(frame, "y", ridge=1)
    fit = parsubset.ridge(frame, "y").best()
    with io.TextIOWrapper(io.BytesIO(), encoding) as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        print(result, result.model(3).summary(), sep="\n")
        print(fit, flush=True)
        printed = stream.buffer.getvalue().decode(encoding)
    assert all(word in printed for word in SPELLED[encoding])
    assert len(set(map(len, printed.splitlines()[-5:]))) == 1
    assert all(name in result._repr_html_() for name in NAMES)


def test_a_real_pipe_in_another_encoding_takes_the_help():
    done = subprocess.run(
        [sys.executable, "-c", "from parsubset.cli import main; main()", "path", "--help"],
        env=os.environ | {"PYTHONIOENCODING": "ascii"},
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    assert "every strength lambda" in done.stdout.decode("ascii")

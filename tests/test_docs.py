"""Every example in the README, the manual and the docstrings is run, and its output compared."""

import doctest
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from sybil import Sybil
from sybil.document import PythonDocStringDocument
from sybil.parsers import myst, rest

import exactmdp as em
from tests import reference
from tests.latex import log_of, needs_latex

ROOT = Path(__file__).parents[1]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_console(example):
    """Each ``$ exactmdp ...`` line must print what follows it. ``$ cat NAME`` writes what follows it to that file."""
    for step in ("\n" + example.parsed).split("\n$ ")[1:]:
        command, _, expected = step.partition("\n")
        program, *arguments = shlex.split(command, comments=True)
        if program == "cat":
            Path(arguments[0]).write_text(expected.rstrip("\n") + "\n", encoding="utf-8")
            continue
        assert program == "exactmdp", f"only exactmdp and cat can be checked; put {program} in an sh block"
        done = subprocess.run(
            [sys.executable, "-m", "exactmdp", *arguments],
            capture_output=True,
            encoding="utf-8",
            env=os.environ | {"PYTHONUTF8": "1"},
            check=False,
        )
        printed = done.stdout + done.stderr
        assert doctest.OutputChecker().check_output(expected.rstrip(), printed.rstrip(), FLAGS), printed


MARKDOWN = Sybil([myst.PythonCodeBlockParser(doctest_optionflags=FLAGS), myst.CodeBlockParser("console", run_console)])
DOCSTRINGS = Sybil([rest.DocTestParser(optionflags=FLAGS)], document_types={".py": PythonDocStringDocument})
PAGES = [ROOT / "README.md", *sorted(p for p in (ROOT / "docs").rglob("*.md") if "_build" not in p.parts)]
MODULES = [p for p in sorted((ROOT / "exactmdp").rglob("*.py")) if ">>>" in p.read_text(encoding="utf-8")]


def run_examples(path):
    for example in (MARKDOWN if path.suffix == ".md" else DOCSTRINGS).parse(path).examples():
        example.evaluate()


@pytest.mark.parametrize("path", PAGES + MODULES, ids=lambda path: str(path.relative_to(ROOT)))
def test_examples(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    run_examples(path)


@pytest.mark.parametrize("block", ["```python\n>>> 1 + 1\n3\n```\n", "```console\n$ exactmdp --version\nwrong\n```\n"])
def test_a_wrong_example_fails(block, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(block)
    with pytest.raises(AssertionError):
        run_examples(page)


@pytest.mark.parametrize("path", reference.PAGES, ids=lambda path: path.name)
def test_the_reference_holds_the_docstrings(path):
    page = path.read_text(encoding="utf-8")
    assert reference.filled(page) == page, "run python -m tests.reference"


def test_the_reference_has_every_public_call():
    pages = "".join(path.read_text(encoding="utf-8") for path in reference.PAGES)
    assert [name for name in em.__all__ if f"### `{name}" not in pages] == ["Verdict"]  # a table defines those


@needs_latex
def test_the_handout_fits_its_pages(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    run_examples(ROOT / "docs/how-to/teaching.md")
    log = log_of(tmp_path / "handout.tex")
    assert "world.pdf" in log
    assert "Overfull" not in log

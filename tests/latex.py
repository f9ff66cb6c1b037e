"""Compiling LaTeX in a plain article."""

import re
import shutil
import subprocess

import pytest

needs_latex = pytest.mark.skipif(shutil.which("pdflatex") is None, reason="needs pdflatex")


def compiled(body, folder):
    """The log, once the body has compiled with no package but amsmath."""
    (folder / "notes.tex").write_text(
        f"\\documentclass{{article}}\\usepackage{{amsmath}}\\begin{{document}}\n{body}\n\\end{{document}}",
        encoding="utf-8",
    )
    return log_of(folder / "notes.tex")


def log_of(file):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", file.name]
    done = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    return file.with_suffix(".log").read_text(errors="replace")


def overfull(parts, folder):
    """The names of the parts that run off the page, each with TeX's complaint."""
    log = compiled("\n".join(f"\\clearpage\\typeout{{PART {name}}}\n{part}\n" for name, part in parts.items()), folder)
    sections = (section.partition("\n") for section in log.split("\nPART ")[1:])
    return [(name, found[0]) for name, _, rest in sections if (found := re.search(r"Overfull .*", rest))]

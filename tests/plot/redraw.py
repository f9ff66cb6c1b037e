"""Redraw docs/pictures by running the examples that the manual shows beside them: python -m tests.plot.redraw"""

import contextlib
import tempfile
from pathlib import Path

import matplotlib
from PIL import Image

from tests.test_docs import ROOT, run_examples

PAGE, PICTURES = ROOT / "docs" / "how-to" / "plots.md", ROOT / "docs" / "pictures"


def main():
    matplotlib.use("agg")
    matplotlib.rcParams["savefig.dpi"] = 100
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        run_examples(PAGE)
        for path in Path().glob("*.png"):
            with Image.open(path) as picture:  # a palette makes the file a third of the size
                picture.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(
                    PICTURES / path.name, optimize=True
                )


if __name__ == "__main__":
    main()

"""Writes docs/printed-and-exact.md from the library's own answers: python -m tests.textbook.printed_page"""

import functools
import math
from pathlib import Path

import exactmdp as em
from exactmdp.display.tables import Table
from exactmdp.examples.printed import REPORT

PAGE = Path(__file__).parents[2] / "docs" / "printed-and-exact.md"
INTRODUCTION = """\
# Printed and exact values

This page sets the numbers that books, courses and libraries print beside the exact ones. The command
`python -m tests.textbook.printed_page` writes it by running `verify` on each entry of `em.examples.PRINTED`.
[Verify a printed answer](how-to/verify.md) explains the verdicts.

A verdict is about the copy in which the number was seen, and each section names that copy. A third party's copy may
have copying errors. A secondary report, such as course notes, does not show what the book itself prints, so a
difference there is not called the book's error. The authors' own lists of errata were not checked.
"""


@functools.cache
def report_on(key):
    return em.examples.PRINTED[key].verify()


def _escaped(text):
    return Table("", [text], []).markdown().splitlines()[0][2:-2]


def _differences(reported):
    rows = [
        [
            entry.title,
            entry.copy,
            check.note if check.note.startswith(check.claimed) else f"{check.subject}: {check.note}",
        ]
        for key, entry in em.examples.PRINTED.items()
        if (entry.seen_in == REPORT) == reported
        for check in report_on(key).failures
    ]
    return Table("", ["source", "seen in", "difference"], rows).markdown()


def _gittins():
    rows = []
    for prior, printed in (((3, 2), "0.7057"), ((7, 4), "0.6922")):
        low, high = em.bandits.gittins_bracket(prior, discount="9/10", tolerance="1e-5")
        rows.append(
            [str(prior), printed, f"{math.floor(low * 10**5) / 10**5:.5f} to {math.ceil(high * 10**5) / 10**5:.5f}"]
        )
    return Table("", ["successes and failures", "printed", "proved to lie in"], rows).markdown()


def _last_improvement():
    model = em.examples.puterman_chan_two_state(discount=1, criterion="average")
    last = em.policy_iteration(model, start={1: "a12", 2: "a21"})[-1]
    pairs = zip(last.q_values.items(), ["29.735", "30.147", "20.146", "27.941"], strict=True)
    rows = [[action, printed, q + last.values[1] - last.bias[2]] for ((_, action), q), printed in pairs]
    return Table("", ["action", "printed", "r + Ph, with h(2) = 0"], rows).markdown()


def _section(key, entry):
    table = report_on(key).table(100).abridged()
    seen = f"Seen in {entry.seen_in}: {_escaped(entry.copy)}."
    return (
        f'### {_escaped(entry.title)}\n\n{seen} `em.examples.PRINTED["{key}"]`\n\n{table.title}.\n\n{table.markdown()}'
    )


def page():
    parts = [
        INTRODUCTION.rstrip(),
        "## Where they differ",
        "In the authors' own files and in copies of their text:",
        _differences(reported=False),
        "The pymdptoolbox rows are iterations that stop early with the right policy. They are not V\\*.",
        "The same text of Russell and Norvig's 4th edition prints two Gittins indices at discount 0.9:",
        _gittins(),
        "The same draft by Puterman and Chan repeats the discounted numbers in its last step of average-reward policy\n"
        "iteration, on page 445:",
        _last_improvement(),
        "In secondary reports:",
        _differences(reported=True),
        "## Every printed number",
        *(_section(key, entry) for key, entry in em.examples.PRINTED.items()),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")

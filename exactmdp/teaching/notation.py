"""The letters that each book uses for values."""

import re
from collections.abc import Hashable
from typing import NamedTuple

from exactmdp.checking.report import subject_of
from exactmdp.display import tex
from exactmdp.display.formulas import Formula
from exactmdp.errors import unknown

OPTIMUM, POLICY = "*", "π"  # whose values they are; a number stands for a sweep or the steps left


class Notation(NamedTuple):
    state_value: str = "V"
    action_value: str = "Q"
    optimum: str = ""  # what is added to a letter
    policy: str = ""
    splits_q: bool = False  # into the reward and the continuation value

    def of(self, whose: int | str | None, letter: str, *names: Hashable) -> Formula:
        """Such as ``v_*(high)``. ``letter`` is as :func:`bellman_equations` has it."""
        mark = (
            f"_{whose}" if isinstance(whose, int) else {OPTIMUM: self.optimum, POLICY: self.policy}.get(whose or "", "")
        )
        if whose is None or letter not in ("V", "Q"):
            head = letter + mark * isinstance(whose, int) if letter != "V" or self.state_value != "U" else "U"
        else:
            head = (self.state_value if letter == "V" else self.action_value) + mark
        inside = subject_of("", *names)[1:-1]
        typeset = re.sub(r"([_^])(.+)", r"\1{\2}", head).replace(POLICY, r"\pi")
        return Formula(f"{head}({inside})", rf"{typeset}(\text{{{tex.escape(inside)}}})")

    def of_any_action(self, whose: int | str, state: Hashable) -> Formula:
        """Such as ``Q(high, a)``."""
        letter = "u" if state == "a" else "a"
        name = self.of(whose, "Q", state, letter)
        return Formula(name.text, name.latex.removesuffix(f", {letter}}})") + f"}}, {letter})")


NOTATIONS = {
    "v": Notation(),
    "vqc": Notation(splits_q=True),
    "sutton-barto": Notation("v", "q", "_*", "_π"),
    "russell-norvig": Notation("U", "Q", "", "^π"),
}
_OTHER_NAMES = {"sb": "sutton-barto", "sutton": "sutton-barto", "vq": "v"} | dict.fromkeys(
    ("rn", "aima", "u", "russell"), "russell-norvig"
)


def read_notation(name: object) -> Notation:
    """Case, spaces and punctuation do not matter, so ``"Sutton and Barto"`` will do."""
    names = {known.replace("-", ""): known for known in NOTATIONS} | _OTHER_NAMES
    key = "v" if name is None else re.sub(r"and|[^a-z]", "", name.lower()) if isinstance(name, str) else ""
    if key not in names:
        raise unknown("notation", name, NOTATIONS)
    return NOTATIONS[names[key]]

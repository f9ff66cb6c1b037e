"""The backups that ``explain`` writes, with a slot for each number that the script puts in."""

import re
from collections.abc import Hashable
from dataclasses import dataclass, field

import sympy

from exactmdp.display.formulas import Formula
from exactmdp.pages import typesetting
from exactmdp.pages.content import Backup, Slot
from exactmdp.pages.program import Program
from exactmdp.teaching.arithmetic import Numerals, Term
from exactmdp.teaching.backups import Backups
from exactmdp.teaching.equations import Writer
from exactmdp.teaching.notation import OPTIMUM, read_notation
from exactmdp.teaching.working import Draft

_SLOT = re.compile(r"slot(\d+)")


@dataclass(frozen=True, kw_only=True)
class _Slotted(Backups):
    program: Program
    slots: list[Slot] = field(default_factory=list)

    def _slot(self, slot: Slot) -> sympy.Symbol:
        self.slots.append(slot)
        return sympy.Symbol(f"slot{len(self.slots) - 1}")

    def _number(self, number: sympy.Expr) -> sympy.Expr:
        return number if number.is_Rational else self._slot(("number", self.program.add(number)))

    def numbers(self, state: Hashable, action: Hashable) -> list[str | Slot]:
        def ahead(target: Hashable) -> Term:
            return Term(Formula(self._slot(("ahead", self._position(target))).name))

        outcomes = self.outcomes(state, action)
        outcomes = outcomes._replace(
            chances=list(map(self._number, outcomes.chances)),
            rewards=list(map(self._number, outcomes.rewards)),
            own=self._number(outcomes.own),
            discount=self._number(outcomes.discount),
            time=self._number(outcomes.time),
        )
        gain = Term(Formula(self._slot(("gain", self._position(state))).name)) if self.writer.average else None
        parts = _SLOT.split(self._written(outcomes, ahead, gain).written.text.replace("-", "−"))
        return [self.slots[int(part)] if i % 2 else part for i, part in enumerate(parts) if part]


def backups(writer: Writer, program: Program) -> list[list[Backup]]:
    """By state and action."""
    draft, mdp = Draft(read_notation(None), Numerals(None)), writer.mdp
    slotted = _Slotted(draft, writer, OPTIMUM, program=program)

    def backup(state: Hashable, action: Hashable) -> Backup:
        equation = typesetting.pieces(slotted.equation(state, action).written)
        return {"equation": equation, "numbers": slotted.numbers(state, action)}

    return [[backup(state, action) for action in mdp.actions(state)] for state in mdp.states]

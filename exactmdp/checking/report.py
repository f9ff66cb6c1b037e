"""What ``verify`` returns: a verdict on each claim."""

import collections
import enum
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy

from exactmdp.display import printing, tables
from exactmdp.display.decimals import decimal, is_constant
from exactmdp.errors import ExactMDPError, quote


class Verdict(enum.StrEnum):
    """How a claim stands to the truth, from best to worst. Each equals its name in lower case."""

    EXACT = "exact"
    ROUNDED = "rounded"
    CLOSE = "close"
    TRUNCATED = "truncated"
    WRONG = "wrong"
    UNREADABLE = "unreadable"
    MISSING = "missing"

    @property
    def ok(self) -> bool:
        """True for ``"exact"``, ``"rounded"`` and ``"close"``, which is within the tolerance."""
        return self in (Verdict.EXACT, Verdict.ROUNDED, Verdict.CLOSE)

    def __repr__(self) -> str:
        return repr(self.value)


severity = list(Verdict).index  # a key for comparing verdicts, least for the best


@dataclass(frozen=True)
class Check:
    """One claim, and what was found.

    Attributes
    ----------
    key
        The state, the ``(state, action)`` pair, or the breakpoint as it was given.
    subject
        What the claim is about, such as ``"V(high)"``.
    claimed
        The claim, as text.
    truth
        The true value, the nearest breakpoint, or the optimal actions. None if the claim is missing or unreadable.
    verdict
        A :class:`Verdict`.
    note
        Why the claim fails, in words.
    counterexample
        With free parameters, values for them at which the claim fails.
    better, loss
        For an action that is not optimal: one that is, and what it costs to take the claimed one once, V* - Q*.
    """

    key: Hashable
    subject: str
    claimed: str
    truth: sympy.Expr | float | tuple[Hashable, ...] | None
    verdict: Verdict
    note: str = ""
    counterexample: Mapping[str, sympy.Expr] | None = None
    better: Hashable | None = None
    loss: sympy.Expr | float | None = None


def missing(key: Hashable, subject: str, note: str = "it was left blank") -> Check:
    return Check(key, subject, "", None, Verdict.MISSING, note)


def unreadable(key: Hashable, subject: str, given: object, error: ExactMDPError) -> Check:
    text = printing.shortened(" ".join((given if isinstance(given, str) else quote(given)).split()), 60)
    return Check(key, subject, text, None, Verdict.UNREADABLE, Exception.__str__(error))


def subject_of(letter: str, *names: Hashable) -> str:
    """``V(high)`` or ``Q(high, wait)``. A lone tuple lends its own brackets."""
    if len(names) == 1 and type(names[0]) is tuple and len(names[0]) > 1:
        return letter + tables.label(names[0])
    return f"{letter}({', '.join(map(tables.label, names))})"


def point_text(point: Mapping[str, sympy.Expr]) -> str:
    return ", ".join(f"{name} = {printing.brief(value)}" for name, value in point.items())


@dataclass(frozen=True, eq=False, repr=False)
class Report(tables.Displayed):
    """The verdicts of :func:`verify`. It is true if ``ok`` is, and prints with the failures first.

    Attributes
    ----------
    checks
        A :class:`Check` for each claim, in the order given.
    remarks
        Sentences on what the verdicts do not say, such as breakpoints that were not claimed.
    """

    checks: tuple[Check, ...]
    remarks: tuple[str, ...] = ()
    _diagnose: Callable[[bool], str | None] | None = None
    _hides_truth: bool = False

    @cached_property
    def diagnosis(self) -> str | None:
        """A sentence if one usual mistake explains all the claimed values, else None.

        The mistakes are: an early sweep, another policy, a discounted first reward, a constant offset, the wrong sign,
        swapped states and another discount. It is a hint, found in floats.
        """
        is_wrong = any(check.verdict is Verdict.WRONG for check in self.checks)
        return self._diagnose(self._hides_truth) if self._diagnose is not None and is_wrong else None

    def feedback(self) -> Report:
        """The verdicts and the diagnosis, with nothing that holds a true value or action, to give to a student.

        A mistake that could simply be undone, such as the wrong sign, is only hinted at.
        """
        notes = {Verdict.TRUNCATED: "it is cut off, not rounded", Verdict.WRONG: ""}
        checks = tuple(
            Check(c.key, c.subject, c.claimed, None, c.verdict, notes.get(c.verdict, c.note * (not c.verdict.ok)))
            for c in self.checks
        )
        report = Report(checks, _hides_truth=True)
        vars(report)["diagnosis"] = replace(self, _hides_truth=True).diagnosis  # it must not keep the evidence
        return report

    @cached_property
    def verdicts(self) -> Mapping[Hashable, Verdict]:
        """By state, ``(state, action)`` or breakpoint. Of several claims on one key, the worst verdict stands."""
        worst: dict[Hashable, Verdict] = {}
        for check in self.checks:
            worst[check.key] = max(worst.get(check.key, Verdict.EXACT), check.verdict, key=severity)
        return worst

    @property
    def failures(self) -> tuple[Check, ...]:
        """The checks that are not OK."""
        return tuple(check for check in self.checks if not check.verdict.ok)

    @property
    def ok(self) -> bool:
        """Whether every claim is exact, correctly rounded, or within the tolerance."""
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        """The number of claims with each verdict, on one line."""
        counts = collections.Counter(check.verdict for check in self.checks)
        tally = ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict])
        return f"{'OK' if self.ok else 'Not OK'}, {tables.count(len(self.checks), 'claim')}: {tally}"

    def _table(self, most: int | None) -> tables.Table:
        checks = [*self.failures, *(check for check in self.checks if check.verdict.ok)]
        header = ["claim", "given", "verdict", "truth"]
        decimals = any(is_constant(check.truth) and not isinstance(check.truth, float) for check in checks)

        def row(check: Check) -> list[object]:
            truth, about = check.truth, ""
            if isinstance(truth, tuple):
                truth = ", ".join(map(tables.label, truth))
            elif truth is None:
                truth = "" if check.verdict in (Verdict.MISSING, Verdict.UNREADABLE) else "none"
            elif is_constant(truth) and not isinstance(truth, float):
                about = decimal(truth, 9)
            return [check.subject, check.claimed, str(check.verdict), truth, *[about] * decimals]

        table = tables.Table.of(self.summary, header + [tables.ABOUT] * decimals, map(row, checks), most)
        return table.without("truth") if self._hides_truth else table

    def notes(self) -> list[str]:
        """A sentence on each failure, then the remarks and the diagnosis."""
        found = [f"{check.subject}: {check.note}" for check in self.failures if check.note]
        return [*found, *self.remarks, *filter(None, [self.diagnosis])]

    def layout(self, most: int | None) -> list[tables.Table]:
        notes = tables.Table.of("", ["notes"], ([note] for note in self.notes() if note != self.diagnosis), most)
        diagnosis = [tables.Table(self.diagnosis, (), [])] if self.diagnosis else []
        return [self._table(most), *[notes] * bool(notes.rows), *diagnosis]

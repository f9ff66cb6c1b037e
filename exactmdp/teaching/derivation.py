"""From a policy's equations to its values: the matrix form, and each elimination that the solver makes."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import sympy

from exactmdp.algebra.arrays import Element
from exactmdp.algebra.fields import ONE, ZERO, ExactField
from exactmdp.algebra.numbers import read_number
from exactmdp.algebra.ratio import divide
from exactmdp.display import fitting
from exactmdp.display.decimals import is_constant
from exactmdp.display.formulas import Formula
from exactmdp.linear.elimination import CONSTANT, Row, eliminations
from exactmdp.model.policy import ActionMap
from exactmdp.solvers.chains import LongRun
from exactmdp.teaching import working
from exactmdp.teaching.arithmetic import Term, equals, negative, over, times, total
from exactmdp.teaching.backups import Backups, listed
from exactmdp.teaching.working import NO_LEFT, TooLong

_MATRIX_SIDE = 12
_LONGEST_COEFFICIENT = 400  # terms


class Derivation:
    """A row maps each unknown's position to its coefficient, and stands for ``V = constant + Σ coefficient V``."""

    def __init__(self, backups: Backups, policy: ActionMap) -> None:
        assert isinstance(backups.writer.field, ExactField) and backups.values is not None and policy.rule is not None
        self.backups, self.draft, self.policy, self.values = backups, backups.draft, policy, backups.values
        self.field, self.chain = backups.writer.field, backups.writer.problem.under(policy.rule)
        self.states = policy.mdp.states
        self.known: dict[int, sympy.Expr] = {}

    def write(self) -> None:
        self._equations()
        self._ends()
        if self.backups.gains is not None:
            self._gains()
        elif self.chain.undiscounted:
            self._endless()
        rows = {i: self._row(i) for i in range(len(self.states)) if i not in self.known}
        if len(rows) > 1:
            self._matrix(rows)
        if rows:
            self._eliminate(rows)

    def _equations(self) -> None:
        backups, rows = self.backups, []
        for state, entry in self.policy.items():
            mean = backups.mixed(entry, lambda action, state=state: backups.equation(state, action))  # type: ignore[misc]
            rows.append((backups.name(state), equals(mean)))
            self.draft.note(backups.unknown(state), backups.mixed_expression(state, entry))
        if rows:
            self.draft.say("Each state has one equation:")
            self.draft.show(rows)

    def _settle(self, positions: Sequence[int], *reason: str) -> None:
        if positions:
            self.known |= {i: self.values[self.states[i]] for i in positions}
            self.draft.say(*reason)
            self.draft.show([self.backups.result_row(self.states[i]) for i in positions])

    def _ends(self) -> None:
        ends = np.flatnonzero(self.policy.mdp.definition.store.is_terminal).tolist()
        self._settle(ends, "A terminal state is worth its own reward:")

    def _endless(self) -> None:
        """At discount 1 the equations do not fix the values of states that go on for ever."""
        recurrent = LongRun(self.chain).recurrent
        going = [i for i in range(len(self.states)) if i not in self.known]
        unbounded = [i for i in going if sympy.S(self.values[self.states[i]]).has(sympy.oo, -sympy.oo, sympy.nan)]
        idle = [i for i in going if recurrent[i] and i not in unbounded]
        self._settle(idle, "From some states the process never ends, and never pays:")
        self._settle(unbounded, "From some states the process may never end, and the equations do not fix the value:")

    def _gains(self) -> None:
        """The gain of each recurrent class is its mean reward, and one of its states fixes the bias."""
        backups, long_run, gains = self.backups, LongRun(self.chain), self.backups.gains
        assert gains is not None
        rows = []
        for k in range(len(long_run.starts) - 1):
            (visits, totals), members = long_run.visits, range(long_run.starts[k], long_run.starts[k + 1])
            shares = [self.field.expression(divide(visits[m], totals[k])) for m in members]
            rewards = [self.field.expression(self.chain.rewards.item(long_run.members[m])) for m in members]
            mean = total(map(times, *map(self.draft.numerals.alike, (shares, rewards)), strict=True))
            if (spent := self.chain.denominators) is not None:
                spans = [self.field.expression(spent.item(long_run.members[m])) for m in members]
                mean = over(mean, total(map(times, *map(self.draft.numerals.alike, (shares, spans)), strict=True)))
            home = self.states[long_run.members[members[0]]]
            result = self.draft.numerals.result(gains[home], after_rounding=mean.is_rounded)
            rows += [(backups.gain_name(home), equals(mean)), (NO_LEFT, result)]
        if rows:
            divided = (
                "" if self.chain.denominators is None else ", and divides by the same sum of what it is per unit of"
            )
            self.draft.say(
                f"The gain of a recurrent class sums each state's share of the steps, times its reward{divided}:"
            )
            self.draft.show(rows)
        homes = long_run.members[long_run.starts[:-1]].tolist()
        others = [state for i, state in enumerate(self.states) if i not in (*homes, *self.known)]
        if others and not backups.writer.has_one_gain:
            self.draft.say("Each other state has the mean gain of where it ends up:")
            self.draft.show([(backups.gain_name(state), self.draft.numerals.result(gains[state])) for state in others])
        for state in self.policy:
            self.draft.note(backups.writer.gain(self.states.index(state)), gains[state])
        self._settle(homes, "The equations fix the bias only up to a constant. Its long-run mean is 0 if")

    def _element(self, value: sympy.Expr) -> Element:
        return self.field.element(read_number(value))

    def _row(self, i: int) -> Row:
        weights, row = self.chain.weights, {CONSTANT: self.chain.rewards.item(i)}
        if self.backups.gains is not None:
            spent = 1 if self.chain.denominators is None else self.chain.denominators.item(i)
            row[CONSTANT] -= self._element(self.backups.gains[self.states[i]]) * spent
        for entry in range(weights.starts[i], weights.starts[i + 1]):
            j, weight = int(weights.columns[entry]), weights.weights.item(entry)
            key, amount = (CONSTANT, weight * self._element(self.known[j])) if j in self.known else (j, weight)
            row[key] = row.get(key, ZERO) + amount
        return row

    def _terms(self, elements: Sequence[Element]) -> list[Term]:
        formulas = list(map(self.field.expression, elements))
        if any(len(part.args) > _LONGEST_COEFFICIENT for x in formulas for part in (x, *x.args)):
            raise TooLong
        return self.draft.numerals.for_coefficients(formulas).alike(formulas)

    def _matrix(self, rows: Mapping[int, Row]) -> None:
        if len(rows) > _MATRIX_SIDE:
            return
        entries = self._terms([int(i == j) * ONE - row.get(j, ZERO) for i, row in rows.items() for j in rows])
        sides = self._terms([row[CONSTANT] for row in rows.values()])
        square = [[term.written for term in entries[k : k + len(rows)]] for k in range(0, len(entries), len(rows))]
        unknowns = [[self.backups.name(self.states[i])] for i in rows]
        system = _system(
            square, unknowns, [[term.written] for term in sides], any(t.is_rounded for t in entries + sides)
        )
        if system:
            matrix = Formula("(I - P)") if self.chain.undiscounted else Formula("(I - γP)", r"(I - \gamma P)")
            form = matrix + Formula("v = r" if self.backups.gains is None else "h = r - g")
            self.draft.say(
                "In matrix form this is ", form, ", with the known values on the right:" if self.known else ":"
            )
            self.draft.show([(NO_LEFT, system)])

    def _line(self, i: int, row: Row) -> working.Row:
        columns = sorted(j for j in row if row[j])
        terms, expression = [], sympy.S.Zero
        for j, term in zip(columns, self._terms([row[j] for j in columns]), strict=True):
            factor = 1 if j == CONSTANT else self.backups.unknown(self.states[j])
            expression += self.field.expression(row[j]) * factor
            name = None if j == CONSTANT else Term(self.backups.name(self.states[j]))
            is_unit = term.written.text in ("1", "-1") and not term.is_rounded
            if name is not None and "/" in term.written.text and not is_constant(self.field.expression(row[j])):
                term = Term(Formula(f"({term.written.text})", term.as_factor().latex), False, term.is_rounded)  # noqa: PLW2901
            terms.append(
                term
                if name is None
                else times(term, name)
                if not is_unit
                else negative(name)
                if term.is_negative
                else name
            )
        self.draft.note(self.backups.unknown(self.states[i]), expression)
        return self.backups.name(self.states[i]), equals(total(terms))

    def _eliminate(self, rows: dict[int, Row]) -> None:
        field, scales, whole_rows = self.field, {}, {}
        for i, row in rows.items():
            scales[i] = math.prod({str(d): field.whole(d) for d in (field.split(a)[1] for a in row.values())}.values())
            moved = row | {i: row.get(i, ZERO) - 1}
            whole_rows[i] = {j: field.split(a * scales[i])[0] for j, a in moved.items()}

        def as_it_stands(i: int, factor: Element) -> Row:
            row = {j: divide(field.whole(a), scales[i] * field.whole(factor)) for j, a in whole_rows[i].items()}
            return row | {i: row[i] + 1}

        last, order = next(iter(rows)), []
        for k, factors in eliminations(whole_rows, last):
            order.append(k)
            row, pivot = whole_rows[k], -field.whole(whole_rows[k][k])
            lines = [self._line(k, {j: divide(field.whole(a), pivot) for j, a in row.items() if j != k})]
            name, is_solved = lines[0][0], not rows[k].get(k)
            rows |= {i: as_it_stands(i, math.prod(parts, start=row[k] ** 0)) for i, parts in sorted(factors.items())}
            if factors:
                users = listed([self.states[i] for i in sorted(factors)])
                into = f" into the equation{'s' * (len(factors) > 1)} of {users}:"
                self.draft.say(
                    "Put " if is_solved else "Solve for ", name, into if is_solved else f", and put it{into}"
                )
                self.draft.show([*lines[is_solved:], *(self._line(i, rows[i]) for i in sorted(factors))])
            elif not is_solved:
                self.draft.say("Solve for ", name, ":")
                self.draft.show(lines)
        self.draft.say(
            "Solve for ", self.backups.name(self.states[last]), ", and work back for the others:" if order else ":"
        )
        self.draft.show([self.backups.result_row(self.states[i]) for i in (last, *reversed(order))])


def _array(rows: Sequence[Sequence[Formula]], *, small: bool = False) -> str:
    begin, end = (r"{smallmatrix}",) * 2 if small else (f"{{array}}{{{'c' * len(rows[0])}}}", "{array}")
    body = r" \\ ".join(" & ".join(cell.latex for cell in row) for row in rows)
    return rf"\left(\begin{begin} {body} \end{end}\right)"


def _system(
    square: Sequence[Sequence[Formula]],
    unknowns: Sequence[Sequence[Formula]],
    sides: Sequence[Sequence[Formula]],
    is_rounded: bool,
) -> Formula | None:
    """The three matrices, on one line or two; nothing if they are too wide for a page."""

    def boxed(rows: Sequence[Sequence[Formula]]) -> list[str]:
        widths = [max(len(cell.text) for cell in column) for column in zip(*rows, strict=True)]
        return [f"[ {'  '.join(cell.text.rjust(w) for cell, w in zip(row, widths, strict=True))} ]" for row in rows]

    sign, middle = equals(Term(NO_LEFT, is_rounded=is_rounded)), (len(square) - 1) // 2
    lines = zip(*map(boxed, (square, unknowns, sides)), strict=True)
    text = "\n".join(f"{a} {v} {sign.text if k == middle else '  '}{r}" for k, (a, v, r) in enumerate(lines))
    for small, may_break in ((False, False), (True, False), (False, True), (True, True)):
        matrix, vector, side = (_array(rows, small=small) for rows in (square, unknowns, sides))
        left, right = fitting.width(matrix), fitting.width(vector + sign.latex + side)
        if (max(left, right) + 25 if may_break else left + right) < fitting.PAGE_WIDTH:
            return Formula(text, f"{matrix} {vector} {sign.latex}{side}")
    return None

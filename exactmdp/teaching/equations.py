"""A model's Bellman equations, as SymPy and as LaTeX."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from exactmdp.algebra.arrays import Coded
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import Floats
from exactmdp.budget import spend, watched
from exactmdp.checking.report import subject_of
from exactmdp.display import fitting, printing, tables, tex
from exactmdp.display.decimals import read_places, rule_for
from exactmdp.display.formulas import Display, Formula, Printed
from exactmdp.errors import one_of
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import Plan, Rule, read_policy
from exactmdp.model.statement import shown
from exactmdp.solvers.criteria import criterion_of
from exactmdp.solvers.problem import Problem, compile_problem, exact_field, final_values, float_field, probabilities_in

_FORMS = ("v", "q", "c")
_STACKED = 10


class Unknown(sympy.Symbol):
    """A symbol such as ``V(high)`` or ``Q_2(low, wait)``, whose brackets hold text in LaTeX too."""

    __slots__ = ()

    @classmethod
    def class_key(cls) -> tuple[int, int, str]:
        return 9, 0, "Unknown"  # so that it prints after its coefficient

    def _latex(self, _: object) -> str:
        head, _, inside = self.name.partition("(")
        letter, _, stage = head.partition("_")
        return letter + (f"_{{{stage}}}" if stage else "") + rf"(\text{{{tex.escape(inside[:-1])}}})"


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Equations(tables.Displayed, tuple[sympy.Eq, ...]):
    """A tuple of SymPy equations, each with one unknown on its left. ``sympy.solve`` takes it as it is.

    Attributes
    ----------
    subjects
        What each equation's unknown belongs to: a state or a ``(state, action)``.
    title
        Which equations these are, in words.
    """

    subjects: tuple[Hashable, ...] = ()
    title: str = "Equations"

    @property
    def unknowns(self) -> tuple[sympy.Symbol, ...]:
        """The left-hand sides."""
        return tuple(equation.lhs for equation in self)

    @cached_property
    def of(self) -> Mapping[Hashable, sympy.Eq]:
        """The equation of a state, or of a ``(state, action)``. With a horizon, it is that of the first step."""
        return dict(zip(self.subjects, self, strict=True))

    def text(self, *, places: int | None = None) -> str:
        """Every equation in full, one on each line. With ``places``, decimals stand in for the fractions."""
        return _text(self, places)

    def latex(self, *, places: int | None = None) -> str:
        """An ``align*`` environment that fits a page. It needs the package amsmath."""
        return _display(self, places).latex()

    def html(self, *, places: int | None = None) -> str:
        """The same in MathML."""
        return _display(self, places).html()

    def _table(self, most: int | None) -> tables.Table:
        return tables.Table.of(self.title, ["unknown", "equals"], (equation.args for equation in self), most)

    def _shown(self, format: str) -> str:
        shown, rest = self[: tables.SHOWN_ROWS], len(self) - tables.SHOWN_ROWS
        body = _text(shown, None) if format == "text" else getattr(_display(shown, None), format)()
        return body + (f"\n... and {rest:,} more; see .text()" if rest > 0 else "")


def _right_side(equation: sympy.Eq, places: int | None) -> Printed:
    return Printed(equation.rhs, rule_for(equation, read_places(places)))


def _text(equations: Iterable[sympy.Eq], places: int | None) -> str:
    return "\n".join(f"{equation.lhs.name} = {_right_side(equation, places).text}" for equation in equations)


def _display(equations: Iterable[sympy.Eq], places: int | None) -> Display:
    return Display([(Printed(e.lhs), Formula("", f"= {_stacked(_right_side(e, places))}")) for e in equations])


def _stacked(side: Printed) -> str:
    """A few alternatives of a maximum stand one above the other."""
    extreme = side.value
    if not isinstance(extreme, (sympy.Max, sympy.Min)) or all(option.is_Atom for option in extreme.args):
        return side.latex
    options = r" \\ ".join(printing.latex(option, side.rule) for option in printing.in_printed_order(extreme))
    stack = rf"\{type(extreme).__name__.lower()} \left\{{ \begin{{array}}{{l}} {options} \end{{array}} \right\}}"
    return stack if len(extreme.args) <= _STACKED and fitting.width(stack) < 0.7 * fitting.PAGE_WIDTH else side.latex


class Writer:
    """Writes V, Q and C in terms of one another. A stage is the steps left, or None without a horizon.

    An inexact model's numbers are floats, unless they must be ``exact``. With ``sums``, as in a sweep, there is no
    gain.
    """

    def __init__(self, mdp: MDP, plan: Plan | None, *, exact: bool = False, sums: bool = False) -> None:
        definition, store = mdp.definition, mdp.definition.store
        self.mdp, self.plan, self.store = mdp, plan, store
        self.average = criterion_of(definition).has_bias and not sums
        self.parameters = plan.domain.parameters if plan else mdp.parameters
        floats = not exact and not self.parameters and (definition.inexact or (plan is not None and plan.inexact))
        self.field = float_field(definition, plan) if floats else exact_field(definition, plan)
        self.discount = sympy.Float(float(mdp.discount)) if floats and mdp.discount != 1 else mdp.discount
        self.first, self.starts, self.targets = store.first, store.starts, store.targets
        self.terminal, self.owner = store.is_terminal, store.owner
        self._shares: dict[Rule, list[sympy.Expr]] = {}
        self._written: dict[tuple[int, int | None, bool], sympy.Expr] = {}

    @cached_property
    def problem(self) -> Problem:
        return compile_problem(self.mdp.definition, self.field)

    @cached_property
    def rewards(self) -> list[sympy.Expr]:
        return self._numbers(self.problem.rewards)

    @cached_property
    def chances(self) -> list[sympy.Expr]:
        return self._numbers(self.problem.matrix.weights)

    @cached_property
    def final(self) -> list[sympy.Expr]:
        return self._numbers(Coded(final_values(self.mdp.definition, self.problem)))

    @cached_property
    def state_names(self) -> list[str]:
        return _distinct(subject_of("", state) for state in self.store.states)

    @cached_property
    def choice_names(self) -> list[str]:
        pairs = zip(self.owner.tolist(), self.store.actions.dense().tolist(), strict=True)
        return _distinct(subject_of("", self.store.states[s], a) for s, a in pairs)

    @property
    def ranks_by_q(self) -> bool:
        """Whether the best action is the one with the best Q, whatever gain it leads to."""
        return not self.average or (self.has_one_gain and self.plan is None)

    def _numbers(self, numbers: Coded) -> list[sympy.Expr]:
        if not isinstance(self.field, Floats):
            return numbers.map(self.field.expression).dense().tolist()
        floats = as_floats(getattr(numbers.table, "mid", numbers.table)).tolist()
        return numbers.with_table(np.array([sympy.Float(x) if x else sympy.S.Zero for x in floats])).dense().tolist()

    def unknown(self, form: str, position: int, stage: int | None) -> sympy.Expr:
        """``position`` is a state's for the forms v and g, and otherwise a choice's."""
        letter = {"v": "h" if self.average else "V", "g": "g"}.get(form, form.upper())
        letter += "" if stage is None else f"_{stage}"
        return Unknown(letter + (self.state_names if form in "vg" else self.choice_names)[position])

    @cached_property
    def has_one_gain(self) -> bool:
        """With a single end component and no terminal state, every state has the same gain."""
        problem = self.problem if self.plan is None else self.problem.under(self.plan.rules[0])
        labels = problem.graph.end_components()[0]
        return not self.terminal.any() and len(np.unique(labels[labels >= 0])) == 1

    def gain(self, state: int) -> sympy.Expr:
        if not self.average or self.terminal[state]:
            return sympy.S.Zero
        if not self.has_one_gain:
            return self.unknown("g", state, None)
        name = "g"
        while name in self.parameters:
            name += "'"
        return sympy.Symbol(name)

    def discount_of(self, choice: int) -> sympy.Expr:
        discounts = self.mdp.definition.discounts
        return self.discount if discounts is None else shown(discounts.item(choice))

    def time_of(self, choice: int) -> sympy.Expr:
        """What the gain is multiplied by: the duration, or a ratio's denominator."""
        return self._times[choice] if self.average and self.problem.denominators is not None else sympy.S.One

    @cached_property
    def _times(self) -> list[sympy.Expr]:
        assert self.problem.denominators is not None
        return self._numbers(self.problem.denominators)

    def chosen(self, state: int, stage: int | None, term: Callable[[int], sympy.Expr]) -> sympy.Expr:
        """The best of ``term(choice)`` over a state's choices, or its mean under the policy."""
        if self.plan is None:
            options = dict.fromkeys(term(choice) for choice in range(self.first[state], self.first[state + 1]))
            return (sympy.Max if self.mdp.objective == "max" else sympy.Min)(*options, evaluate=False)
        rule = self.plan.rules[-stage if stage is not None and len(self.plan.rules) > 1 else 0]
        if rule.shares is None or rule.starts is None:
            return term(int(rule.choices[state]))
        if rule not in self._shares:
            shares = probabilities_in(self.field, rule.shares, rule.starts, self.plan.inexact)
            self._shares[rule] = self._numbers(shares)
        taken = range(rule.starts[state], rule.starts[state + 1])
        return sympy.Add(*(self._shares[rule][i] * term(int(rule.choices[i])) for i in taken))

    def mean_after(self, choice: int, term: Callable[[int], sympy.Expr]) -> sympy.Expr:
        entries = range(self.starts[choice], self.starts[choice + 1])
        return sympy.Add(*(self.chances[entry] * term(self.targets[entry]) for entry in entries))

    def v(self, state: int, stage: int | None, given: str, *, expand: bool = False) -> sympy.Expr:
        """V in terms of the form ``given``. In terms of V it is the unknown itself, unless asked to ``expand``."""
        spend()
        key = state, stage, expand
        if key not in self._written:
            if given == "v" and not expand:
                self._written[key] = self.unknown("v", state, stage)
            elif self.terminal[state] or stage == 0:
                self._written[key] = self.final[state]
            else:
                self._written[key] = self.chosen(state, stage, lambda choice: self.q(choice, stage, given))
        return self._written[key]

    def q(self, choice: int, stage: int | None, given: str, *, expand: bool = False) -> sympy.Expr:
        if given == "q" and not expand:
            return self.unknown("q", choice, stage)
        return self.rewards[choice] + self.c(choice, stage, given, expand=expand and given == "q")

    def c(self, choice: int, stage: int | None, given: str, *, expand: bool = False) -> sympy.Expr:
        if given == "c" and not expand:
            return self.unknown("c", choice, stage)
        if given == "q" and not expand:
            return self.unknown("q", choice, stage) - self.rewards[choice]
        following = self.mean_after(choice, lambda state: self.v(state, stage and stage - 1, given))
        return self.discount_of(choice) * following - self.gain(self.owner[choice]) * self.time_of(choice)

    def gain_equations(self) -> list[tuple[Hashable, sympy.Expr, sympy.Expr]]:
        return [
            (name, self.gain(state), self.chosen(state, None, lambda choice: self.mean_after(choice, self.gain)))
            for state, name in enumerate(self.store.states)
            if self.average and not self.has_one_gain and not self.terminal[state]
        ]

    def equations(self, form: str, given: str, stage: int | None) -> list[tuple[Hashable, sympy.Expr, sympy.Expr]]:
        """(key, left, right) for each unknown of the form."""
        if form == "v":
            keys = dict(enumerate(self.store.states))
        else:
            choices = [] if stage == 0 else np.flatnonzero(~self.store.is_terminal[self.store.owner]).tolist()
            keys = {c: (self.store.states[self.owner[c]], self.store.actions.item(c)) for c in choices}
        write = getattr(self, form)
        return [
            (key, self.unknown(form, i, stage), write(i, stage, given, expand=form == given)) for i, key in keys.items()
        ]


def _distinct(names: Iterable[str]) -> list[str]:
    """Bracketed names, with a prime on any that would print like an earlier one, as 1 and "1" do."""
    taken: dict[str, None] = {}
    for name in names:
        variants = (name[:-1] + "'" * primes + ")" for primes in itertools.count())
        taken[next(variant for variant in variants if variant not in taken)] = None
    return list(taken)


def _read_form(form: object) -> str:
    return one_of("form", form.lower() if isinstance(form, str) else form, _FORMS)


@watched("writing equations")
def bellman_equations(mdp: MDP, policy: object = None, *, form: str = "v", in_terms_of: str | None = None) -> Equations:
    """The expectation equations of a policy, or without one the optimality equations.

    With a horizon there is a set for each number of steps left, written as a subscript. Under the average criterion
    they hold the gain g and the bias h. At discount 1 they may have other solutions besides the values.

    Parameters
    ----------
    form
        ``"v"`` for state values, ``"q"`` for action values, or ``"c"`` for continuation values, C = Q - R.
    in_terms_of
        Another form, for the equations that convert it to ``form``.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.bellman_equations(em.examples.recycling_robot(), {"high": "wait", "low": "recharge"})
    V(high) = r_wait + gamma*V(high)
    V(low) = gamma*V(high)
    """
    check_model(mdp, serves=("durations", "rates", "a ratio", "the Blackwell criterion"))
    form, given = _read_form(form), _read_form(form if in_terms_of is None else in_terms_of)
    writer = Writer(mdp, None if policy is None else read_policy(mdp, policy))
    rows = writer.gain_equations() if form == given else []
    for stage in [None] if mdp.horizon is None else range(mdp.horizon + 1):
        rows += writer.equations(form, given, stage)
    equations = Equations(sympy.Eq(left, right, evaluate=False) for _, left, right in rows)
    kind = "optimality" if policy is None else "expectation"
    title = f"Bellman {kind} equations in {form.upper()}" if form == given else f"{form.upper()} from {given.upper()}"
    vars(equations).update(subjects=tuple(key for key, _, _ in rows), title=title)
    return equations

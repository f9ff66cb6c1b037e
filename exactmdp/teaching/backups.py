"""One state's Bellman backup, written out with the model's own numbers."""

import itertools
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy

from exactmdp.algebra.expressions import to_sympy
from exactmdp.algebra.fields import canonical
from exactmdp.display import tables
from exactmdp.display.formulas import Formula, Part, word
from exactmdp.model.statement import shown
from exactmdp.results.base import Result
from exactmdp.results.values import Value
from exactmdp.teaching.arithmetic import Term, equals, extreme, negative, times, total, typed
from exactmdp.teaching.equations import Writer
from exactmdp.teaching.working import NO_LEFT, Draft, Row, TooLong

_MOST_OUTCOMES = 500
_PUT_IN = 30  # characters; longer formulas are not written into the sum
_SPACE = Formula(" ")

type Leaf = Callable[[Hashable], Term]


class Outcomes(NamedTuple):
    """One action's, as the model lists them."""

    chances: list[sympy.Expr]
    targets: list[Hashable]
    rewards: list[sympy.Expr]
    own: sympy.Expr  # the state's reward
    discount: sympy.Expr
    time: sympy.Expr  # what the gain is multiplied by

    @property
    def mean_reward(self) -> sympy.Expr:
        return self.own + sympy.Add(*(p * r for p, r in zip(self.chances, self.rewards, strict=True)))


def listed(names: Sequence[Hashable]) -> str:
    *most, last = map(tables.label, names)
    return f"{', '.join(most)} and {last}" if most else last


def looping_ties(best: Result) -> dict[Hashable, str]:
    """At discount 1, a warning for each state whose tied actions may go round for ever, and so miss its value."""
    mdp, criterion = best.mdp, best._criterion
    if criterion.is_continuous or criterion.has_bias or (flags := best.greedy_actions.flags) is None:
        return {}
    looping = itertools.compress(mdp.states, mdp.definition.graph.end_components(flags)[0] >= 0)
    return {
        state: f"At discount 1 a tie is not enough, since tied actions may lead round a loop for ever. "
        f"One optimal policy takes {best.policy.cell(state)}."
        for state in looping
        if len(best.greedy_actions[state]) > 1 and (best.values[state] != 0 or mdp.criterion != "total")
    }


@dataclass(frozen=True)
class Backups:
    """The backups of one set of values. Where there are none yet, only the equations are written."""

    draft: Draft
    writer: Writer
    whose: int | str  # as a notation takes it
    stage: int | None = None
    values: Mapping[Hashable, Value] | None = None  # the bias, under the average criterion
    before: Mapping[Hashable, Value] | None = None  # what a stage or a sweep starts from
    q_values: Mapping[Any, Value] | None = None
    gains: Mapping[Hashable, Value] | None = None
    in_place: bool = False

    def outcomes(self, state: Hashable, action: Hashable) -> Outcomes:
        definition = self.writer.mdp.definition
        store, own = definition.store, definition.state_rewards
        choice = store.choice(state, action)
        entries = range(store.starts[choice], store.starts[choice + 1])
        if len(entries) > _MOST_OUTCOMES:
            raise TooLong
        chances = [shown(store.probabilities.item(entry)) for entry in entries]
        scale = sympy.Add(*chances) if definition.inexact else 1
        return Outcomes(
            [p / scale for p in chances],
            [store.states[store.targets[entry]] for entry in entries],
            [shown(store.rewards.item(entry if store.rewards_by_entry else choice)) for entry in entries],
            sympy.S.Zero if own is None else shown(own.item(store.position(state))),
            self.writer.discount_of(choice),
            self.writer.time_of(choice),
        )

    def _position(self, state: Hashable) -> int:
        return self.writer.store.position(state)

    def _is_new(self, target: Hashable, state: Hashable) -> bool:
        """Whether the backup of ``state`` reads the value that it is one of."""
        return self.stage is None or (self.in_place and self._position(target) < self._position(state))

    def name(self, state: Hashable, *, earlier: bool = False) -> Formula:
        whose = self.whose if self.stage is None else self.stage - earlier
        return self.draft.notation.of(whose, "h" if self.writer.average else "V", state)

    def q_name(self, state: Hashable, action: Hashable, letter: str = "Q") -> Formula:
        return self.draft.notation.of(self.whose if self.stage is None else self.stage, letter, state, action)

    def gain_name(self, state: Hashable) -> Formula:
        one = self.writer.gain(self._position(state))
        return Formula(one.name) if self.writer.has_one_gain else self.draft.notation.of(None, "g", state)

    def unknown(self, state: Hashable, *, earlier: bool = False) -> sympy.Expr:
        return self.writer.unknown("v", self._position(state), None if self.stage is None else self.stage - earlier)

    def _read(self, target: Hashable, state: Hashable) -> Value:
        values = self.values if self._is_new(target, state) else self.before
        assert values is not None
        if not isinstance(value := values[target], float) and value.has(sympy.oo, -sympy.oo, sympy.nan):
            self.draft.unbounded.add(self.unknown(target, earlier=not self._is_new(target, state)))
        return value

    @staticmethod
    def _scaled(factor: sympy.Expr, term: Term) -> Term:
        return term if factor == 1 else times(typed([factor])[0], term)

    def _mean(self, outcomes: Outcomes, terms: Sequence[Term]) -> Term:
        return terms[0] if len(terms) == 1 else total(map(times, typed(outcomes.chances), terms, strict=True))

    def _continuation(self, outcomes: Outcomes, leaf: Leaf) -> Term:
        return self._scaled(outcomes.discount, self._mean(outcomes, list(map(leaf, outcomes.targets))))

    def _written(self, outcomes: Outcomes, leaf: Leaf, gain: Term | None) -> Term:
        """Σ p (r + γ V), or R + γ Σ p V where only the state pays."""
        own, less = (
            typed([outcomes.own]) if outcomes.own else [],
            [] if gain is None else [negative(self._scaled(outcomes.time, gain))],
        )
        if not any(outcomes.rewards) and (
            own or self.writer.mdp.definition.state_rewards or not self.writer.mdp.definition.has_rewards
        ):
            return total([*own, self._continuation(outcomes, leaf), *less])
        pairs = zip(typed(outcomes.rewards), map(leaf, outcomes.targets), strict=True)
        terms = [total([reward, self._scaled(outcomes.discount, following)]) for reward, following in pairs]
        return total([*own, self._mean(outcomes, terms), *less])

    def _names(self, state: Hashable) -> Leaf:
        return lambda target: Term(self.name(target, earlier=not self._is_new(target, state)))

    def equation(self, state: Hashable, action: Hashable) -> Term:
        gain = Term(self.gain_name(state)) if self.writer.average else None
        return self._written(self.outcomes(state, action), self._names(state), gain)

    def _sum(self, state: Hashable, action: Hashable, value: Callable[[Hashable], sympy.Expr]) -> sympy.Expr:
        outcomes = self.outcomes(state, action)
        following = sympy.Add(*(p * value(t) for p, t in zip(outcomes.chances, outcomes.targets, strict=True)))
        return outcomes.mean_reward + outcomes.discount * following

    def expression(self, state: Hashable, action: Hashable) -> sympy.Expr:
        """Q, in the unknowns."""
        unknowns = self._sum(
            state, action, lambda target: self.unknown(target, earlier=not self._is_new(target, state))
        )
        return unknowns - self.writer.gain(self._position(state)) * self.writer.time_of(
            self.writer.store.choice(state, action)
        )

    def q(self, state: Hashable, action: Hashable) -> Value:
        if self.q_values is not None:
            return self.q_values[state, action]
        found = canonical(self._sum(state, action, lambda target: sympy.S(self._read(target, state))))
        return float(found) if found.is_Float else found

    def _put_in(self, state: Hashable, outcomes: Outcomes) -> tuple[Leaf, Term | None] | None:
        """The values that the outcomes lead to, and the gain, unless they are long formulas."""
        values = [self._read(target, state) for target in outcomes.targets]
        terms = self.draft.numerals.alike(values if self.gains is None else [*values, self.gains[state]])
        if any(len(term.written.text) > _PUT_IN for term in terms):
            return None
        return dict(zip(outcomes.targets, terms, strict=False)).__getitem__, None if self.gains is None else terms[-1]

    def _worked(self, label: Formula, equation: Formula, numbers: Term | None, value: Value) -> list[Row]:
        result = self.draft.numerals.result(value, after_rounding=numbers is not None and numbers.is_rounded)
        is_plain = numbers is None or equals(numbers).text == result.text
        return [
            (label, equation),
            (NO_LEFT, result if is_plain or numbers is None else equals(numbers) + _SPACE + result),
        ]

    def action_rows(self, state: Hashable, action: Hashable) -> list[Row]:
        """The action's name and equation, and then the numbers put in and their result."""
        is_chain, equation = self.writer.store.is_chain, self.equation(state, action)
        label = self.name(state) if is_chain else word(f"{tables.label(action)}:")
        first = equals(equation) if is_chain else Formula("", "\\; ") + equation.written
        if self.values is None:
            return [(label, first)]
        outcomes, q = self.outcomes(state, action), self.q(state, action)
        self.draft.note(self.expression(state, action), q)
        put_in = self._put_in(state, outcomes)
        if self.draft.notation.splits_q and not is_chain and not self.writer.average:
            return self._split_rows(state, action, put_in[0] if put_in else None)
        return self._worked(label, first, self._written(outcomes, *put_in) if put_in else None, q)

    def _split_rows(self, state: Hashable, action: Hashable, leaf: Leaf | None) -> list[Row]:
        outcomes, q, numerals = self.outcomes(state, action), self.q(state, action), self.draft.numerals
        reward, name = canonical(outcomes.mean_reward), self.q_name(state, action, "C")
        value = q - float(reward) if isinstance(q, float) else canonical(q - reward)
        equation = equals(self._continuation(outcomes, self._names(state)))
        rows = self._worked(name, equation, self._continuation(outcomes, leaf) if leaf else None, value)
        paid = self._mean(outcomes, typed(outcomes.rewards if len(set(outcomes.rewards)) > 1 else outcomes.rewards[:1]))
        parts = [*typed([outcomes.own] if outcomes.own else []), *[paid] * (any(outcomes.rewards) or not outcomes.own)]
        return [*rows, (self.q_name(state, action), equals(total([*parts, Term(name)])) + _SPACE + numerals.result(q))]

    def mixed(self, entry: object, term: Callable[[Hashable], Term]) -> Term:
        """The mean over a policy's entry, which is an action or ``{action: probability}``."""
        if not isinstance(entry, dict):
            return term(entry)
        return total(map(times, typed(list(entry.values())), map(term, entry), strict=True))

    def mixed_expression(self, state: Hashable, entry: object) -> sympy.Expr:
        shares = entry if isinstance(entry, dict) else {entry: 1}
        return sympy.Add(*(share * self.expression(state, action) for action, share in shares.items()))

    def result_row(self, state: Hashable) -> Row:
        assert self.values is not None
        self.draft.note(self.unknown(state), self.values[state])
        return self.name(state), self.draft.numerals.result(self.values[state])

    def write_actions(self, state: Hashable, actions: Sequence[Hashable], *opening: Part) -> None:
        store = self.writer.store
        position = self._position(state)
        if store.starts[store.first[position + 1]] - store.starts[store.first[position]] > _MOST_OUTCOMES:
            raise TooLong
        if store.is_chain:
            self.draft.say(*opening, "The backup of ", self.name(state), " is")
        else:
            name = self.draft.notation.of_any_action(self.whose if self.stage is None else self.stage, state)
            self.draft.say(*opening, f"In {tables.label(state)}, ", name, " for each action is")
        self.draft.show([row for action in actions for row in self.action_rows(state, action)])

    def write_ended(self, state: Hashable) -> None:
        """For a state that takes no action."""
        cause = "No steps are left" if self.writer.mdp.actions(state) else f"{tables.label(state)} is terminal"
        if self.values is None:
            value = to_sympy(self.writer.final[self._position(state)])
            self.draft.note(self.unknown(state), value)
            self.draft.say(f"{cause}, so ", self.name(state), " ", equals(typed([value])[0]), ".")
        else:
            self.draft.say(f"{cause}, so ", _SPACE.join(self.result_row(state)), ".")

    def write_best(self, state: Hashable, best: Sequence[Hashable] | None, warning: str = "") -> None:
        """With every action's value. ``best`` is None where it depends on the parameters."""
        mdp, draft = self.writer.mdp, self.draft
        actions, most = mdp.actions(state), "greatest" if mdp.objective == "max" else "least"
        self.write_actions(state, actions)
        if self.values is None:
            sums = dict.fromkeys(self.expression(state, action) for action in actions)
            if not self.writer.average or self.writer.has_one_gain:
                draft.note(self.unknown(state), (sympy.Max if most == "greatest" else sympy.Min)(*sums, evaluate=False))
            if not mdp.definition.store.is_chain:
                draft.say(self.name(state), f" is the {most} of these." if len(actions) > 1 else " is this.")
            return
        left, result = self.result_row(state)
        if mdp.definition.store.is_chain:
            return
        if best:
            draft.note(self.unknown(state), self.expression(state, best[0]))
        if len(actions) == 1 or best is None:
            draft.say("So" if len(actions) == 1 else f"Which is {most} depends on the parameters, so")
        elif warning:
            draft.say(f"For one step, {listed(best)} tie, so")
        elif not self.write_gains(state):
            draft.say(f"The best action{' is' if len(best) == 1 else 's are'} {listed(best)}, so")
        else:
            draft.say(
                f"Of those with the {most} gain ahead, the best {'is' if len(best) == 1 else 'are'} {listed(best)}, so"
            )
        options = draft.numerals.alike([self.q(state, action) for action in actions])
        is_short = sum(len(term.written.text) for term in options) < 3 * _PUT_IN and self.writer.ranks_by_q
        working = (
            equals(extreme(mdp.objective, options)) + _SPACE if is_short and len(actions) > 1 and best else NO_LEFT
        )
        rounded = is_short and any(term.is_rounded for term in options) and bool(working.text)
        draft.show(
            [(left, working + (draft.numerals.result(self.values[state], after_rounding=True) if rounded else result))]
        )
        if warning:
            draft.say(warning)

    def write_gains(self, state: Hashable) -> bool:
        """Where the gain differs between states, actions are ranked first by the gain that they lead to."""
        if self.gains is None or self.writer.ranks_by_q:
            return False
        rows = []
        for action in self.writer.mdp.actions(state):
            outcomes = self.outcomes(state, action)
            pairs = zip(outcomes.chances, outcomes.targets, strict=True)
            ahead = sympy.Add(*(p * sympy.S(self.gains[target]) for p, target in pairs))
            mean = self._mean(outcomes, [Term(self.draft.notation.of(None, "g", t)) for t in outcomes.targets])
            result = self.draft.numerals.result(float(ahead) if ahead.is_Float else canonical(ahead))
            rows.append((word(f"{tables.label(action)}:"), Formula("", "\\; ") + mean.written + _SPACE + result))
        self.draft.say("The gain that each leads to is")
        self.draft.show(rows)
        return True

    def write_taken(self, state: Hashable, entry: object, *, others: bool = True) -> None:
        """With the value of the policy's actions, and perhaps of the others."""
        taken = list(entry) if isinstance(entry, dict) else [entry]
        self.write_actions(state, self.writer.mdp.actions(state) if others else taken)
        left, result = self.result_row(state)
        self.draft.note(self.unknown(state), self.mixed_expression(state, entry))
        if self.writer.store.is_chain:
            return
        names = equals(self.mixed(entry, lambda action: Term(self.q_name(state, action))))
        self.draft.say(f"The policy {'takes' if len(taken) == 1 else 'mixes'} {listed(taken)}, so")
        if len(taken) == 1:
            self.draft.show([(left, names + _SPACE + result)])
            return
        options = dict(zip(taken, self.draft.numerals.alike([self.q(state, action) for action in taken]), strict=True))
        is_short = all(len(term.written.text) <= _PUT_IN for term in options.values())
        assert self.values is not None
        self.draft.show(
            self._worked(left, names, self.mixed(entry, options.__getitem__) if is_short else None, self.values[state])
        )

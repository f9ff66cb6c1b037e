"""The expected total reward at discount 1, where a policy need not end (Puterman, chapter 7).

A recurrent class is worth oo if its gain is positive, -oo if it is negative, and 0 if it pays nothing. If its rewards
average 0 without all being 0, their sum oscillates and has no limit. ``solvers/cycles.py`` has the method for the
optimum.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, Coded, Element, Vector, mask_of, objects, reduce_rows
from exactmdp.algebra.constants import as_floats
from exactmdp.algebra.fields import ZERO
from exactmdp.algebra.numbers import is_residue, read_number
from exactmdp.algebra.orders import VARIES, Order
from exactmdp.errors import NoValueError, UndecidedError, option
from exactmdp.linear.system import solve_linear
from exactmdp.linear.vectors import LazyVector
from exactmdp.model.domain import Constraint, DomainOrder
from exactmdp.model.policy import Rule
from exactmdp.solvers.answer import Answer, Cycle, Extended
from exactmdp.solvers.chains import LongRun
from exactmdp.solvers.criteria.base import Criterion
from exactmdp.solvers.cycles import Cycles
from exactmdp.solvers.iteration import Engine
from exactmdp.solvers.problem import Problem

_COMPUTED_ERROR = 1e-11  # relative; library functions such as those of scipy.stats are about this accurate


def _ways_out(*criteria: str) -> str:
    return "use a discount below 1, a horizon, or " + " or ".join(option("criterion", word=c) for c in criteria)


class Total(Criterion):
    def evaluate(self, problem: Problem, rules: Sequence[Rule], order: Order) -> Answer:
        return self._clear_of_rounding(problem, lambda p: self._evaluate(p, rules[0], order), order, rules[0].inexact)

    def optimise(self, problem: Problem, engine: Engine) -> Answer:
        if problem.field.exact and problem.matrix.height == problem.size:
            return self.only_policy(problem, engine.order)
        return self._clear_of_rounding(problem, lambda p: self._optimise(p, engine), engine.order)

    def _evaluate(self, problem: Problem, rule: Rule, order: Order) -> Answer:
        if not self.definition.has_rewards:
            return Answer(problem, LazyVector(problem.field, problem.field.constants(problem.size)), rule)
        chain = problem.under(rule)
        long_run = LongRun(chain)
        if not len(long_run.members):
            return Answer(problem, solve_linear(chain.field, chain.matrix, chain.rewards), rule)
        signs, rewarded, gains = long_run.gain_signs(order)
        if (undefined := rewarded & (signs == 0)).any():
            raise NoValueError(
                f"the policy stays for ever among the states {self.names(long_run.states_of(np.argmax(undefined)))}, "
                f"whose rewards average 0 without all being 0, so their sum has no limit; {_ways_out('average')}"
            )
        gaining, losing = (long_run.states_of(signs == side) for side in (1, -1))
        up, down = map(chain.graph.can_reach, (gaining, losing))
        if (up & down).any():
            raise NoValueError(
                f"state {self.names(mask_of(np.argmax(up & down), chain.size))} has no value: the policy may gain for "
                f"ever (among {self.names(gaining)}) or lose for ever (among {self.names(losing)}), "
                f"and oo - oo is undefined; {_ways_out('average')}"
            )
        cycles = []
        for index in np.flatnonzero(signs == VARIES):
            assert isinstance(order, DomainOrder)
            members = long_run.states_of(index)
            rewards = chain.rewards[members].compact().table
            cycles.append(_cycle(order, gains[index], rewards, chain.graph.can_reach(members)))
        finite = chain.stopping_at(long_run.recurrent | up | down)
        values = solve_linear(chain.field, finite.matrix, finite.rewards)
        return Answer(problem, Extended(values, up.astype(np.int8) - down, cycles), rule)

    def _optimise(self, problem: Problem, engine: Engine) -> Answer:
        graph, ways_out = problem.graph, _ways_out("shortest_path", "average")
        cycles = Cycles(problem, engine, *graph.end_components())
        if not cycles.exist:
            return cycles.optimum()
        safe, usable = graph.almost_surely(graph.owners_of(graph.is_exit) | cycles.gaining | (cycles.idle_labels >= 0))

        def oscillation(states: Array, reason: str) -> NoValueError:
            return NoValueError(
                f"a policy can stay for ever among the states {self.names(states)}, with rewards that average 0 "
                f"without all being 0; their sum has no limit, and {reason}; {ways_out}"
            )

        if (cycles.oscillating & ~safe).any():
            raise oscillation(cycles.oscillating & ~safe, "no way out of them is sure to have a finite value")
        if not safe.all() and (undefined := ~safe & graph.can_reach(cycles.gaining)).any():
            raise NoValueError(
                f"no policy from {self.names(undefined)} avoids the risk of doing badly for ever, yet one may also do "
                f"well for ever, among {self.names(cycles.gaining)}, and oo - oo is undefined; {ways_out}"
            )
        answer = cycles.optimum(safe, usable, may_idle=True)
        oscillating = cycles.oscillating & (True if answer.values.infinite is None else answer.values.infinite == 0)
        states = np.flatnonzero(oscillating)
        if len(states) and (worse := engine.order.signs(answer.values.dense()[states]) < 0).any():
            example = self.names(mask_of(states[np.argmax(worse)], graph.size))
            raise oscillation(oscillating, f"from {example} every way out is worse than 0")
        return answer

    def _clear_of_rounding(
        self, problem: Problem, run: Callable[[Problem], Answer], order: Order, inexact: bool = False
    ) -> Answer:
        """In an inexact model, each infinity must remain when the rewards move against it by their own rounding."""
        answer = run(problem)
        infinite, known = answer.values.infinite, len(order.facts)
        if infinite is None or not (inexact or self.definition.inexact):
            return answer
        shifts = problem.field.vector(-infinite[problem.graph.owner] * self._rounding_of_rewards())
        try:
            shifted = run(replace(problem, rewards=Coded(problem.field.add(problem.rewards.dense(), shifts)))).values
            doubtful = infinite != (0 if shifted.infinite is None else shifted.infinite)
        except NoValueError:
            doubtful = infinite != 0
        del order.facts[known:]
        if doubtful.any():
            raise UndecidedError(
                f"whether {self.names(doubtful)} can gain or lose for ever rests on a mean reward that is within "
                "rounding of 0; give those probabilities and rewards exactly, as text or fractions"
            )
        return answer

    def _rounding_of_rewards(self) -> Array:
        """By choice, how far the expected reward may be from what was meant. Formulas count for nothing."""
        store, relative = self.definition.store, max(_COMPUTED_ERROR, 16 * self.definition.rounding)

        def errors(numbers: Coded) -> Array:
            table = objects(ZERO if getattr(x, "free_symbols", None) else x for x in numbers.table.tolist())
            shares = np.where(list(map(is_residue, table)), 2, relative)
            return numbers.spread(np.nan_to_num(np.abs(as_floats(table))) * shares)

        chances = store.probabilities.map(lambda p: ZERO if getattr(p, "free_symbols", None) else p)
        found = reduce_rows(
            np.add, chances.spread(as_floats(chances.table)) * errors(store.entry_rewards()), store.starts, 0.0
        )
        own = self.definition.state_rewards
        return found if own is None else found + errors(own)[store.owner]


def _cycle(order: DomainOrder, gain: Element, rewards: Vector, reaching: Array) -> Cycle:
    """The conditions under which a recurrent class gains, loses, or pays nothing."""
    signs = order.possible(gain)
    top, bottom = sympy.fraction(order.field.expression(gain))
    side = order.domain.possible_signs(read_number(bottom)) - {0}
    numerator = top * side.pop() if len(side) == 1 else top / bottom
    gaining, losing = (Constraint(s * numerator, True).relation() if s in signs else sympy.false for s in (1, -1))
    tops = {sympy.fraction(order.field.expression(r))[0].as_coeff_Mul()[1] for r in rewards if r}
    return Cycle(gaining, losing, sympy.And(0 in signs, *(sympy.Eq(top, 0) for top in tops)), reaching)

"""Bernoulli bandits as MDPs over what has been seen, which gives the optimum and each method's exact value."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
from flint import fmpq, fmpq_poly

from exactmdp.algebra.numbers import whole
from exactmdp.bandits.agents import EpsilonGreedy, Thompson, sample_average
from exactmdp.bandits.arms import Bernoulli
from exactmdp.display import printing
from exactmdp.errors import ExactMDPError, quote
from exactmdp.experiments import within
from exactmdp.model.builders import MAX_EXPLORED_STATES, explore
from exactmdp.model.mdp import MDP
from exactmdp.results.evaluation import evaluate

type Counts = tuple[tuple[int, int], ...]  # each arm's successes and failures


def bayesian_mdp(
    priors: Sequence[tuple[object, object]], horizon: int, *, max_states: int = MAX_EXPLORED_STATES, **options: Any
) -> MDP:
    """The information-state MDP of Bernoulli arms with Beta priors ``[(a, b), ...]``, for ``horizon`` pulls.

    A state is each arm's ``(successes, failures)`` so far, and an action is an arm's number, from 0. The optimal
    policy is the Bayes-optimal way to play. The discount is 1 unless it is given.

    >>> import exactmdp as em
    >>> em.solve(em.bandits.bayesian_mdp([(1, 1), (1, 1)], 2)).initial_value
    13/12
    """
    return _counting_model(Bernoulli(priors=priors), horizon, max_states, options)


def _counting_model(bandit: Bernoulli, horizon: int, max_states: int, options: dict[str, Any]) -> MDP:
    arms, horizon = range(bandit.arms), whole(horizon, "horizon", 0)
    if (size := math.comb(horizon + 2 * bandit.arms, horizon)) > max_states:
        raise ExactMDPError(
            f"{bandit.arms} arms and {horizon} pulls make {quote(size)} states, past the limit of {max_states:,}; "
            "shorten the horizon, or raise max_states"
        )

    @functools.cache
    def pull(arm: int, seen: tuple[int, int]) -> tuple[object, Counts, object, Counts]:
        """The chance of each result, and the arm's counts after it."""
        if bandit.priors is None:
            chance: sympy.Expr = (bandit.probabilities or ())[arm]
        else:
            a, b = bandit.priors[arm]
            chance = (a + seen[0]) / (a + b + sum(seen))
        win, loss = (printing.text(p) if p.is_Rational else p for p in (chance, 1 - chance))  # text hashes faster
        return win, ((seen[0] + 1, seen[1]),), loss, ((seen[0], seen[1] + 1),)

    def outcomes(counts: Counts, arm: int) -> list[tuple[object, Counts, int]]:
        win, won, loss, lost = pull(arm, counts[arm])
        before, after = counts[:arm], counts[arm + 1 :]
        return [(win, before + won + after, 1), (loss, before + lost + after, 0)]

    positive = [x > 0 for prior in bandit.priors or () for x in prior if x.free_symbols]
    defaults = {"discount": 1, "assume": positive, "terminal": lambda counts: sum(map(sum, counts)) == horizon}
    start = ((0, 0),) * bandit.arms
    return explore(start, lambda _: arms, outcomes, max_states=max_states, **defaults | options)


def expected_reward(
    bandit: object, agent: object, horizon: int, *, max_states: int = MAX_EXPLORED_STATES
) -> sympy.Expr:
    """The exact expected total reward of a method over ``horizon`` pulls.

    Parameters
    ----------
    bandit
        A stationary :class:`Bernoulli`, with fixed probabilities, which may be symbols, or with priors. A list of
        priors alone will do.
    agent
        :class:`Greedy` or :class:`EpsilonGreedy` with sample averages, where ε may be a symbol, or
        :class:`Thompson` with whole-number priors.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.bandits.expected_reward([(1, 1), (1, 1)], em.bandits.EpsilonGreedy("epsilon"), 2)
    25/24 - epsilon/24
    """
    bandit = Bernoulli(priors=bandit) if isinstance(bandit, (list, tuple)) else bandit
    if not isinstance(bandit, Bernoulli) or bandit.drift:
        raise ExactMDPError(
            f"there is no exact answer for {quote(bandit)}; give a Bernoulli with no drift, or simulate"
        )
    if isinstance(agent, Thompson):
        policy = _thompson(agent.priors_for(bandit))
    elif isinstance(agent, EpsilonGreedy) and agent.step_size is None:
        policy = _epsilon_greedy(agent, bandit.arms)
    else:
        raise ExactMDPError(
            f"there is no exact answer for {quote(agent)}; "
            "give Greedy or EpsilonGreedy with sample averages, or Thompson, or simulate"
        )
    result = evaluate(_counting_model(bandit, horizon, max_states, {}), policy, method="exact")
    return result.initial_value if result.exact else result.initial_value.evalf(15)


def _epsilon_greedy(agent: EpsilonGreedy, arms: int) -> Callable[[Counts], dict[int, sympy.Expr]]:
    epsilon = within(agent.epsilon, "epsilon")
    initial, weight = within(agent.initial, "initial"), within(agent.initial_pulls, "initial_pulls")
    if not (initial.is_number and weight.is_number):
        raise ExactMDPError("the first estimate decides which arm is greedy; give initial and initial_pulls as numbers")

    @functools.cache
    def estimate(seen: tuple[int, int]) -> sympy.Expr:
        return sample_average(seen[0], sum(seen), initial * weight, weight) if any(seen) else initial

    @functools.cache
    def shares(greedy: tuple[bool, ...]) -> dict[int, sympy.Expr]:
        return {arm: epsilon / arms + (1 - epsilon) * int(flag) / sum(greedy) for arm, flag in enumerate(greedy)}

    def policy(counts: Counts) -> dict[int, sympy.Expr]:
        estimates = list(map(estimate, counts))
        best = max(estimates)
        return shares(tuple(x == best for x in estimates))

    return policy


def _thompson(priors: Sequence[tuple[sympy.Expr, sympy.Expr]]) -> Callable[[Counts], dict[int, fmpq]]:
    """An arm's draw is the highest with chance ∫ f_i Π F_j, and with whole-number priors these are polynomials."""
    if not all(x.is_Integer for prior in priors for x in prior):
        raise ExactMDPError(f"Thompson sampling has no rational answer for the priors {priors}; give whole numbers")

    @functools.cache
    def distribution(a: int, b: int) -> fmpq_poly:
        area = (fmpq_poly([0, 1]) ** (a - 1) * fmpq_poly([1, -1]) ** (b - 1)).integral()
        return area / area(1)

    def policy(counts: Counts) -> dict[int, fmpq]:
        below = [distribution(int(a) + s, int(b) + f) for (a, b), (s, f) in zip(priors, counts, strict=True)]
        chances = [
            math.prod(below[:i] + below[i + 1 :], start=below[i].derivative()).integral()(1)
            for i in range(len(below) - 1)
        ]
        return dict(enumerate([*chances, 1 - sum(chances)]))

    return policy

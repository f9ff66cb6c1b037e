"""Gittins indices, as the constant reward per step at which retiring ties with playing on."""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
import sympy
from scipy.optimize import brentq

from exactmdp.algebra.balls import ROUNDOFF
from exactmdp.bandits.arms import listed, read_prior
from exactmdp.errors import ExactMDPError, UndecidedError, quote
from exactmdp.experiments import as_float
from exactmdp.model.mdp import MDP
from exactmdp.results.solution import solve

_START: Hashable = type("Start", (), {"__repr__": lambda _: "start"})()  # None may name a state
_DEEPEST = 30_000  # the work grows with the square of the depth


def gittins_index(
    arm: MDP | Iterable[object], state: Hashable = _START, *, discount: object = None
) -> sympy.Expr | float:
    """The exact index of a finite arm: the best ratio of discounted reward to discounted time, over stopping rules.

    It is 1 - discount times the optimal value when the arm may be put back into ``state`` at any time.

    Parameters
    ----------
    arm
        A model with one action in each state, or a list of rewards. After its end an arm pays 0 for ever.
    state
        By default the model's ``initial``; for a list, the number of pulls already made.
    discount
        Below 1; by default the model's. With a symbol the index is a ``Piecewise``.

    Examples
    --------
    >>> import exactmdp as em
    >>> em.bandits.gittins_index([0, 2, 0, 7.2], discount=0.5)
    76/75
    """
    if not isinstance(arm, MDP):
        rewards = listed(arm, "arm", "[0, 2, 0, 7.2]")
        steps = {i: {"pull": [(1, i + 1, reward)]} for i, reward in enumerate(rewards)}
        arm = MDP(steps, discount=discount, terminal=[len(rewards)], initial=0)
    elif discount is not None:
        arm = arm.replace(discount=discount)
    if arm.discount == 1 or arm.horizon is not None or arm.objective != "max":
        raise ExactMDPError("an index needs rewards to maximise, a discount below 1 and no horizon; use replace(...)")
    if state is _START:
        if len(arm.initial or ()) != 1:
            raise ExactMDPError("the arm has no single start; name the state whose index you want")
        state = next(iter(arm.initial or ()))
    positions, paid = {s: i for i, s in enumerate(arm.states)}, arm.state_rewards or {}
    spent = len(positions)

    def pull(s: Hashable) -> Sequence[tuple[object, int, object]]:
        if len(arm.actions(s)) > 1:
            raise ExactMDPError(f"state {quote(s)} has several actions, and an arm has one; keep only one")
        outcomes = [(p, positions[t], r) for a in arm.actions(s) for p, t, r in arm.earnings(s, a)]
        return outcomes or [(1, spent, paid.get(s, 0))]

    restart = pull(state)
    choices = {i: {"go on": pull(s), "restart": restart} for s, i in positions.items()}
    choices[spent] = {"go on": [(1, spent, 0)], "restart": restart}
    model = MDP(choices, discount=arm.discount, assume=arm.assume)
    value = solve(model, method="exact" if arm.exact or arm.parameters else "numeric").values[positions[state]]
    if isinstance(value, sympy.Piecewise):
        pieces = [(sympy.factor((1 - arm.discount) * piece), where) for piece, where in value.args]
        return sympy.Piecewise(*pieces, evaluate=False)
    index = (1 - arm.discount) * value
    return float(index) if isinstance(value, float) else sympy.factor(index) if index.free_symbols else index


def gittins_bracket(
    prior: object, *, discount: object, tolerance: object = 1e-6
) -> tuple[sympy.Rational, sympy.Rational]:
    """Two rationals, at most ``tolerance`` apart, with the index of a Bernoulli arm with prior Beta(a, b) between them.

    The bracket is a proof: it allows for all that lies past the depth searched, and for rounding.

    >>> import exactmdp as em
    >>> low, high = em.bandits.gittins_bracket((1, 1), discount=0.9)
    >>> f"{float(low):.5f} {float(high):.5f}"
    '0.70289 0.70289'
    """
    a, b = (as_float(x, "prior") for x in read_prior(prior, "prior"))
    gamma, width = as_float(discount, "discount", 0, 1), as_float(tolerance, "tolerance", 0, 1)
    if gamma == 1 or width == 0:
        raise ExactMDPError(
            "an index needs a discount below 1 and a positive tolerance; give ones such as 0.9 and 1e-6"
        )
    depth = 1 + math.ceil(math.log(width * (1 - gamma) / 4) / math.log(gamma)) if gamma else 1
    # No gain passes 1/(1 - gamma), a level adds under 32 roundings of that size, and the discount shrinks older ones.
    rounding = 32 * ROUNDOFF / (1 - gamma) ** 2
    if depth > _DEEPEST or rounding > width / 8:
        raise UndecidedError(
            f"a tolerance of {width:g} is out of reach at discount {gamma:g}; raise it, or lower the discount"
        )

    def gain(retirement: float) -> float:
        """What one pull and the best play after it add to retiring now, if nothing more is learnt past the depth."""
        wins = a + np.arange(depth + 1)
        gains = (wins / (a + b + depth) - retirement) / (1 - gamma)
        for pulls in range(depth - 1, -1, -1):
            chance, later = wins[: pulls + 1] / (a + b + pulls), np.maximum(gains, 0)
            gains = chance - retirement + gamma * (later[:-1] + chance * (later[1:] - later[:-1]))
        return float(gains[0])

    # The true gain falls at least as fast as the retirement reward rises, so it bounds the distance to its own root.
    guess = brentq(gain, -1, 2, xtol=width * (1 - gamma) / 16)
    found, unseen = gain(guess), gamma**depth / (1 - gamma)
    low, high = guess + min(0, found) - rounding, guess + max(0, found) + unseen + rounding
    scale = 10 ** math.ceil(-math.log10(width / 16))
    ends = sympy.floor(sympy.Rational(low) * scale), sympy.ceiling(sympy.Rational(high) * scale)
    return max(ends[0] / scale, sympy.S.Zero), min(ends[1] / scale, sympy.S.One)

"""Models from Sutton and Barto, *Reinforcement Learning: An Introduction*, second edition."""

from __future__ import annotations

from typing import Any

from exactmdp.model.gridworld import MOVES
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import number


def recycling_robot(
    *,
    alpha: Any = "alpha",
    beta: Any = "beta",
    r_search: Any = "r_search",
    r_wait: Any = "r_wait",
    r_rescue: Any = -3,
    discount: Any = "gamma",
    **options: Any,
) -> MDP:
    """The robot that collects cans and minds its battery (Example 3.3)."""
    transitions = {
        "high": {
            "search": [(alpha, "high", r_search), (1 - number(alpha, "alpha"), "low", r_search)],
            "wait": [(1, "high", r_wait)],
        },
        "low": {
            "search": [(beta, "low", r_search), (1 - number(beta, "beta"), "high", r_rescue)],
            "wait": [(1, "low", r_wait)],
            "recharge": [(1, "high", 0)],
        },
    }
    return MDP(transitions, discount=discount, **options)


def gridworld_5x5(
    *, reward_a: Any = 10, reward_b: Any = 5, bump_reward: Any = -1, discount: Any = "9/10", **options: Any
) -> MDP:
    """The gridworld with two jumps, A and B (Figures 3.2 and 3.5)."""
    grid = [[(row, column) for column in range(5)] for row in range(5)]
    jumps = {(0, 1): ((4, 1), reward_a), (0, 3): ((2, 3), reward_b)}

    def outcome(cell: tuple[int, int], move: str) -> tuple[Any, ...]:
        target = (cell[0] + MOVES[move][0], cell[1] + MOVES[move][1])
        return 1, *jumps.get(cell, (target, 0) if min(target) >= 0 and max(target) < 5 else (cell, bump_reward))

    transitions = {cell: {move: [outcome(cell, move)] for move in MOVES} for row in grid for cell in row}
    return MDP(transitions, **{"discount": discount, "grid": grid} | options)

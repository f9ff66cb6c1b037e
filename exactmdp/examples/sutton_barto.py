"""Models from Sutton and Barto, *Reinforcement Learning: An Introduction*, second edition."""

from collections.abc import Sequence
from typing import Any

from exactmdp.algebra.numbers import whole
from exactmdp.errors import ExactMDPError, quote
from exactmdp.model.gridworld import MOVES, gridworld
from exactmdp.model.mdp import MDP
from exactmdp.model.substitution import number

_KING_MOVES = MOVES | {"NE": (-1, 1), "NW": (-1, -1), "SE": (1, 1), "SW": (1, -1)}


def recycling_robot(
    *,
    alpha: object = "alpha",
    beta: object = "beta",
    r_search: object = "r_search",
    r_wait: object = "r_wait",
    r_rescue: object = -3,
    discount: object = "gamma",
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
    *, reward_a: object = 10, reward_b: object = 5, bump_reward: object = -1, discount: object = "9/10", **options: Any
) -> MDP:
    """The gridworld with two jumps, A and B (Figures 3.2 and 3.5)."""
    grid = [[(row, column) for column in range(5)] for row in range(5)]
    jumps = {(0, 1): ((4, 1), reward_a), (0, 3): ((2, 3), reward_b)}

    def outcome(cell: tuple[int, int], move: str) -> tuple[object, ...]:
        target = (cell[0] + MOVES[move][0], cell[1] + MOVES[move][1])
        return 1, *jumps.get(cell, (target, 0) if min(target) >= 0 and max(target) < 5 else (cell, bump_reward))

    transitions = {cell: {move: [outcome(cell, move)] for move in MOVES} for row in grid for cell in row}
    return MDP(transitions, **{"discount": discount, "grid": grid} | options)


def left_or_right(
    *, left_reward: object = 1, right_reward: object = 2, discount: object = "gamma", **options: Any
) -> MDP:
    """A small reward now or a larger one a step later (Exercise 3.22)."""
    transitions = {
        "top": {"left": [(1, "left", left_reward)], "right": [(1, "right", 0)]},
        "left": {"back": [(1, "top", 0)]},
        "right": {"back": [(1, "top", right_reward)]},
    }
    return MDP(transitions, **{"discount": discount, "initial": "top"} | options)


def gridworld_4x4(*, step_reward: object = -1, discount: object = 1, **options: Any) -> MDP:
    """The gridworld that ends in two opposite corners (Example 4.1)."""
    return gridworld("T...\n....\n....\n...T", step_reward=step_reward, exits={"T": 0}, discount=discount, **options)


def gambler(*, p: object = "2/5", goal: int = 100, discount: object = 1, **options: Any) -> MDP:
    """The gambler who stakes capital on coin flips to reach a goal (Example 4.3).

    A stake is won with probability ``p``. The book's stake of 0, which ties everywhere and never ends, is left out.
    """
    goal, lose = whole(goal, "goal", least=2), 1 - number(p, "p")
    transitions = {
        capital: {
            stake: [(p, capital + stake, int(capital + stake == goal)), (lose, capital - stake, 0)]
            for stake in range(1, min(capital, goal - capital) + 1)
        }
        for capital in range(goal + 1)
    }
    return MDP(transitions, **{"discount": discount, "terminal": [0, goal]} | options)


def random_walk(*, length: int = 5, p: object = "1/2", reward: object = 1, discount: object = 1, **options: Any) -> MDP:
    """The walk along a row that pays on leaving at the right end (Example 6.2).

    The states are 1 to ``length``, the book's A to E, and ``p`` is the chance of a step to the right.
    """
    length, left = whole(length, "length"), 1 - number(p, "p")
    transitions = {
        s: {"step": [(p, s + 1, reward if s == length else 0), (left, s - 1, 0)]} for s in range(1, length + 1)
    }
    defaults = {"discount": discount, "terminal": [0, length + 1], "initial": (length + 1) // 2}
    return MDP(transitions, **defaults | options)


def windy_gridworld(
    *,
    wind: Sequence[int] = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0),
    moves: int = 4,
    step_reward: object = -1,
    discount: object = 1,
    **options: Any,
) -> MDP:
    """The gridworld whose columns blow each move upward (Example 6.5).

    ``moves=8`` adds the diagonals, and ``moves=9`` standing still as well.
    """
    if moves not in (4, 8, 9):
        raise ExactMDPError(f"moves {quote(moves)} is not known; give 4, 8 or 9")
    if not isinstance(wind, Sequence) or len(wind) != 10:
        raise ExactMDPError(f"wind: cannot read {quote(wind)}; give a list of 10 whole numbers, one for each column")
    push = [whole(strength, "wind", least=-6) for strength in wind]
    steps = dict(list((_KING_MOVES | {"stay": (0, 0)}).items())[:moves])
    grid, goal = [[(row, column) for column in range(10)] for row in range(7)], (3, 7)
    transitions = {
        (row, column): {
            move: [(1, (min(max(row + down - push[column], 0), 6), min(max(column + right, 0), 9)), step_reward)]
            for move, (down, right) in steps.items()
            if (row, column) != goal
        }
        for cells in grid
        for row, column in cells
    }
    return MDP(transitions, **{"discount": discount, "terminal": [goal], "initial": (3, 0), "grid": grid} | options)


def cliff_walking(*, step_reward: object = -1, fall_reward: object = -100, discount: object = 1, **options: Any) -> MDP:
    """The walk along a cliff, where a fall leads back to the start (Example 6.6)."""
    start, goal, cliff = (3, 0), (3, 11), [(3, column) for column in range(1, 11)]
    grid = [[None if (row, column) in cliff else (row, column) for column in range(12)] for row in range(4)]

    def outcome(cell: tuple[int, int], move: str) -> tuple[object, ...]:
        target = (min(max(cell[0] + MOVES[move][0], 0), 3), min(max(cell[1] + MOVES[move][1], 0), 11))
        return (1, start, fall_reward) if target in cliff else (1, target, step_reward)

    cells = [cell for row in grid for cell in row if cell and cell != goal]
    transitions = {cell: {move: [outcome(cell, move)] for move in MOVES} for cell in cells}
    return MDP(transitions, **{"discount": discount, "terminal": [goal], "initial": start, "grid": grid} | options)


def short_corridor(*, step_reward: object = -1, discount: object = 1, **options: Any) -> MDP:
    """The corridor whose middle state swaps left and right (Example 13.1)."""
    transitions = {
        state: {"left": [(1, left, step_reward)], "right": [(1, right, step_reward)]}
        for state, (left, right) in enumerate([(0, 1), (2, 0), (1, "goal")])
    }
    return MDP(transitions, **{"discount": discount, "terminal": ["goal"], "initial": 0} | options)


def baird(*, discount: object = "99/100", **options: Any) -> MDP:
    """Baird's counterexample, on which off-policy linear TD diverges (Figure 11.1).

    Nothing pays. The target policy is always ``"solid"``, the behavior takes ``"dashed"`` with probability 6/7, and the
    features are ``BAIRD_FEATURES``.
    """
    actions = {"dashed": [("1/6", state) for state in range(1, 7)], "solid": [(1, 7)]}
    return MDP(dict.fromkeys(range(1, 8), actions), discount=discount, **options)


#: The eight features of each state in Baird's counterexample: 2 w_i + w_8 above, and w_7 + 2 w_8 below.
BAIRD_FEATURES = {
    state: tuple((2 if state < 7 else 1) * (k == state) + (1 if state < 7 else 2) * (k == 8) for k in range(1, 9))
    for state in range(1, 8)
}

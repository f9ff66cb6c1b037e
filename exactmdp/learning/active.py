"""Q-learning, judged by what its policy loses against the optimum."""

import functools
import itertools
from collections.abc import Callable, Hashable
from dataclasses import dataclass

import numpy as np
import sympy

from exactmdp.algebra.numbers import whole
from exactmdp.budget import spend
from exactmdp.display import tables
from exactmdp.errors import NoValueError
from exactmdp.experiments import as_float, toward
from exactmdp.learning.curves import LearningCurves, check_learnable, checkpoints, decaying_step_size
from exactmdp.learning.environment import Environment
from exactmdp.model.callbacks import as_function
from exactmdp.model.mdp import MDP
from exactmdp.progress import bar
from exactmdp.results.evaluation import evaluate
from exactmdp.results.solution import solve
from exactmdp.results.values import Value


@dataclass(frozen=True, repr=False, eq=False)
class QLearning(tables.Displayed):
    """What :func:`q_learning` returns.

    Attributes
    ----------
    q_values
        The learned floats, by ``[state, action]``.
    policy
        The action with the best of them, or the first such.
    loss
        By state, how much worse that policy is than the optimum. It is 0 only if the policy is optimal there.
    initial_loss
        The loss from the model's ``initial``.
    exact
        Whether the losses are exact, as they are when ``solve`` is.
    curve
        The initial loss after 1, 2, 5, 10, ... episodes.
    """

    q_values: dict[tuple[Hashable, Hashable], float]
    policy: dict[Hashable, Hashable]
    loss: dict[Hashable, Value]
    initial_loss: Value
    exact: bool
    curve: LearningCurves

    def _table(self, most: int | None) -> tables.Table:
        title = f"Q-learning after {tables.count(self.curve.trials[-1], 'episode')}"
        rows = (
            [tables.label(s), tables.label(a), f"{self.q_values[s, a]:.4g}", self.loss[s]]
            for s, a in self.policy.items()
        )
        header = ["state", "action", "learned Q", "exact loss" if self.exact else "loss"]
        return tables.Table.of(title, header, rows, most)


def _schedule(setting: object, name: str) -> Callable[[int], float]:
    """A number in [0, 1], or a function that gives one for each count from 1, as a function that gives floats."""
    if function := as_function(setting, name, ["n"]):
        return functools.cache(lambda n: as_float(function(n), f"{name}({n})", 0, 1))
    constant = as_float(setting, name, 0, 1)
    return lambda _: constant


class _Learner:
    """It maximises, so costs are kept negated."""

    def __init__(self, mdp: MDP, environment: Environment, step_size: Callable[[int], float], start: float) -> None:
        self.environment, self.step_size, self.discount = environment, step_size, float(mdp.discount)
        self.q = {s: dict.fromkeys(actions, start) for s in mdp.states if (actions := mdp.actions(s))}
        self.tries = {state: dict.fromkeys(row, 0) for state, row in self.q.items()}

    def run_episode(self, epsilon: float) -> None:
        q, uniform = self.q, self.environment.uniform

        def act(state: Hashable, _step: int) -> Hashable:
            row = q[state]
            best = max(row.values())
            options = list(row) if uniform() < epsilon else [a for a, value in row.items() if value == best]
            return options[int(uniform() * len(options))]

        for state, action, reward, target in self.environment.episode(act):
            self.tries[state][action] += 1
            future = max(q[target].values()) if target in q else 0.0
            size = self.step_size(self.tries[state][action])
            q[state][action] = toward(q[state][action], reward + self.discount * future, size)

    def policy(self) -> dict[Hashable, Hashable]:
        return {state: max(row, key=row.__getitem__) for state, row in self.q.items()}


def q_learning(
    mdp: MDP,
    episodes: int,
    *,
    epsilon: object = 0.1,
    step_size: object = decaying_step_size,
    start: object = 0,
    seed: object = 0,
    steps: int | None = None,
    progress: bool | None = None,
) -> QLearning:
    """Tabular Q-learning with ε-greedy exploration, from the model's ``initial``. Ties are broken at random.

    Parameters
    ----------
    epsilon
        The chance of a random action, or a function of the episode's number, from 1.
    step_size
        A number, or a function of how often the action has been tried in the state. By default 5/(4 + n).
    start
        The first estimate of every action.
    steps
        The longest episode, which a model with no terminal state needs.
    """
    check_learnable(mdp)
    sign, exploring = 1 if mdp.objective == "max" else -1, _schedule(epsilon, "epsilon")
    environment = Environment(mdp, seed, steps, reward_as=lambda reward: sign * float(reward))
    learner = _Learner(mdp, environment, _schedule(step_size, "step_size"), sign * as_float(start, "start"))
    marks, best, losses = checkpoints(whole(episodes, "episodes")), solve(mdp), []

    def loss_of(optimal: Value, attained: Value) -> Value:
        if optimal == attained:  # both may be infinite
            return 0.0 if isinstance(optimal, float) else sympy.S.Zero
        return sign * (optimal - attained)

    with bar("Q-learning", episodes, progress) as shown:
        for done, mark in itertools.pairwise([0, *marks]):
            for episode in range(done + 1, mark + 1):
                learner.run_episode(exploring(episode))
                shown.update(1)
                spend()
            try:
                learned = evaluate(mdp, learner.policy(), method=best.method)
                losses.append(loss_of(best.initial_value, learned.initial_value))
            except NoValueError:  # at discount 1, a policy may loop through rewards that cancel
                if mark == episodes:
                    raise
                losses.append(np.nan)
    return QLearning(
        {(state, action): sign * value + 0.0 for state, row in learner.q.items() for action, value in row.items()},
        learner.policy(),
        {state: loss_of(best.values[state], learned.values[state]) for state in learner.q},
        losses[-1],
        best.exact,
        LearningCurves(tuple(marks), {"Q-learning": np.array(losses, dtype=float)}, "Loss of the greedy policy"),
    )

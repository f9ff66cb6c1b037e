"""The ordinary model that nature's replies make of one with intervals."""

from dataclasses import replace

import numpy as np

from exactmdp.algebra.arrays import Coded
from exactmdp.algebra.fields import ExactField
from exactmdp.algebra.numbers import read_number
from exactmdp.model.mdp import MDP
from exactmdp.model.store import HIGH
from exactmdp.solvers.answer import Answer


def _of_stage(mdp: MDP, answer: Answer) -> MDP:
    field, chances, store = answer.problem.field, answer.problem.matrix.weights, mdp.definition.stated
    if isinstance(field, ExactField):
        chances = chances.compact().map(lambda x: read_number(field.expression(x)))
    by_entry = {key: column for key, column in store.by_entry.items() if key != HIGH}
    store = replace(
        store, probabilities=chances if field.exact else Coded(np.array(chances.dense())), by_entry=by_entry
    )
    return mdp._derived(store, {"nature": "worst"}, inexact=not field.exact)


def resolved(mdp: MDP, answer: Answer) -> MDP:
    """If the replies differ from step to step, the states after the first step are ``(state, steps left)``."""
    if answer.steps_left in (None, 0):
        return _of_stage(mdp, answer).replace(horizon=answer.steps_left)
    stages = [_of_stage(mdp, stage).replace(horizon=answer.steps_left) for stage in answer.earlier[1:]]
    if all(stage == stages[0] for stage in stages):
        return stages[0]
    most, ended = len(stages), set(mdp.terminal)

    def name(state: object, left: int) -> object:
        return state if left == most or state in ended else (state, left)

    # The states with no steps left never act, but a model needs their actions.
    transitions = {
        name(state, left): {
            action: [
                (p, name(target, max(left - 1, 0)), r) for p, target, r in stages[left - 1].outcomes(state, action)
            ]
            for action in mdp.actions(state)
        }
        for left in range(most, -1, -1)
        for state in mdp.states
    }
    options = stages[0].options
    for kind in ("state_rewards", "final_rewards"):
        options[kind] = {name(s, left): r for s, r in (options[kind] or {}).items() for left in range(most + 1)} or None
    return MDP(transitions, **options)

"""Proving from floats that a policy is optimal.

Error bounds exclude some actions; the rest are the candidates, and an optimal policy is among them. So a lone candidate
is optimal. Several are optimal if they tie, which no bound can show, but a bisimulation can: where the candidates of
equivalent states have the same expected rewards and the same probabilities of entering each class, those states have
the same value. This covers repeated actions, symmetries and paths of equal length.
"""

import collections
from collections.abc import Hashable, Iterable, Mapping, Sequence

import numpy as np
import sympy

from exactmdp.algebra.arrays import Array, mask_of
from exactmdp.checking.claims import is_infinite
from exactmdp.model.mdp import MDP
from exactmdp.results.solution import Solution
from exactmdp.results.values import Values
from exactmdp.solvers.criteria import criterion_of

type Actions = Mapping[Hashable, Iterable[Hashable]]
type Partition = Mapping[Hashable, Hashable]  # each state's class


def choice_mask(mdp: MDP, actions: Actions) -> Array:
    store = mdp.definition.store
    return mask_of([store.choice(s, action) for s, entry in actions.items() for action in entry], len(store.actions))


def unproved(solution: Solution, steps: Sequence[Actions]) -> list[Hashable]:
    """States at which a proof fails; none if every claim that the bounds do not refute is true."""
    mdp, signatures, criterion = solution.mdp, _Signatures(solution.mdp), criterion_of(solution.mdp.definition)
    if mdp.horizon is not None:
        return _unproved_stages(solution, dict(zip(range(mdp.horizon, 0, -1), steps, strict=False)), signatures)
    if criterion.has_bias and (unsettled := _unproved_gains(solution, steps[0])):
        return unsettled
    # Undiscounted, greedy actions may loop. But if all candidates are equivalent, each policy of them is the optimum.
    tied = _possibly_tied(solution, steps[0] if criterion.is_continuous else solution.greedy_actions)
    if not tied:
        return []
    classes = _clusters(solution.bias if criterion.has_bias else solution.values)
    while not (split := signatures.split(solution, tied, classes)):
        finer = signatures.refined(solution, classes, classes)
        if len(set(finer.values())) == len(set(classes.values())):
            break
        classes = finer
    return split


def _unproved_stages(solution: Solution, claims: Mapping[int, Actions], signatures: _Signatures) -> list[Hashable]:
    mdp = solution.mdp
    tied = {left: found for left, claim in claims.items() if (found := _possibly_tied(solution.stage(left), claim))}
    final, rewards = mdp.final_rewards or {}, mdp.state_rewards or {}
    classes: Partition = {s: (final.get(s, 0), 0 if mdp.actions(s) else rewards.get(s, 0)) for s in mdp.states}
    for left in range(1, max(tied, default=0) + 1):
        stage = solution.stage(left)
        if split := signatures.split(stage, tied.get(left, []), classes):
            return split
        classes = signatures.refined(stage, _clusters(stage.values), classes)
    return []


def _unproved_gains(solution: Solution, claim: Actions) -> list[Hashable]:
    """Q ranks actions only if the gain is the same everywhere. Then others do no harm if they are transient."""
    mdp, greedy = solution.mdp, solution.greedy_actions
    graph, store = mdp.definition.graph, mdp.definition.store
    labels, _ = graph.end_components(choice_mask(mdp, {s: [action] for s, action in solution.policy.items()}))
    if len(set(labels.tolist()) - {-1}) + bool(mdp.terminal) > 1:
        return [state for state in claim if len(mdp.actions(state)) > 1]
    _, recurrent = graph.end_components(choice_mask(mdp, {**greedy, **claim}))
    return [s for s, entry in claim.items() if any(a not in greedy[s] and recurrent[store.choice(s, a)] for a in entry)]


def _possibly_tied(solution: Solution, claim: Actions) -> list[Hashable]:
    """The states where a claimed candidate is one of several. Infinite values and their ties are known exactly."""
    greedy = solution.greedy_actions
    return [
        state
        for state, entry in claim.items()
        if len(greedy[state]) > 1 and not set(entry).isdisjoint(greedy[state])
        if not is_infinite(solution.values[state])
    ]


def _clusters(values: Values) -> Partition:
    """The first partition: states whose values the bound cannot tell apart."""
    distinct, codes = np.unique(np.asarray(values, dtype=float), return_inverse=True)
    labels = np.append(0, np.cumsum(distinct[1:] > distinct[:-1] + 2 * values.error_bound))
    return dict(zip(values, labels[codes].tolist(), strict=True))


class _Signatures:
    """An action's signature is its expected reward and its probability of entering each class, both exact."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp, self.state_rewards = mdp, mdp.state_rewards or {}
        self._moves: dict[tuple[Hashable, Hashable], tuple[sympy.Expr, list[tuple[sympy.Expr, Hashable]]]] = {}

    def _of(self, state: Hashable, action: Hashable, classes: Partition) -> Hashable:
        if (state, action) not in self._moves:
            outcomes = self.mdp.outcomes(state, action)
            self._moves[state, action] = sum(p * r for p, _, r in outcomes), [(p, t) for p, t, _ in outcomes]
        reward, moves = self._moves[state, action]
        shares: dict[Hashable, sympy.Expr] = {}
        for p, target in moves:
            shares[classes[target]] = shares.get(classes[target], 0) + p
        return reward, frozenset(shares.items())

    def _of_candidates(self, solution: Solution, state: Hashable, classes: Partition) -> frozenset[Hashable]:
        candidates = solution.greedy_actions[state] if self.mdp.actions(state) else ()
        return frozenset(self._of(state, action, classes) for action in candidates)

    def split(self, solution: Solution, states: Iterable[Hashable], classes: Partition) -> list[Hashable]:
        """Those of the states whose candidates are not all equivalent."""
        return [state for state in states if len(self._of_candidates(solution, state, classes)) > 1]

    def refined(self, solution: Solution, classes: Partition, following: Partition) -> Partition:
        """``classes``, split by how their states enter the classes of ``following``."""
        sizes, numbers = collections.Counter(classes.values()), dict[Hashable, int]()
        keys = {
            s: (c, self.state_rewards.get(s), self._of_candidates(solution, s, following)) if sizes[c] > 1 else c
            for s, c in classes.items()
        }
        return {state: numbers.setdefault(key, len(numbers)) for state, key in keys.items()}

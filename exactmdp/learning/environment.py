"""Sampling a model and a policy one step at a time."""

import bisect
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence

import sympy

from exactmdp.algebra.numbers import whole
from exactmdp.errors import ExactMDPError, listing, quote
from exactmdp.experiments import generator
from exactmdp.model.mdp import MDP, check_model
from exactmdp.model.policy import ActionMap, read_policy
from exactmdp.results.values import Value

MOST_STEPS = 100_000  # in a trial that was asked to run to its end


def starts_of(mdp: MDP) -> dict[Hashable, sympy.Expr]:
    if mdp.initial is None:
        raise ExactMDPError("the model has no start; give it one with replace(initial=...)")
    return mdp.initial


class Behaviour:
    """Any form of policy, as the chance of each action."""

    def __init__(self, mdp: MDP, policy: object) -> None:
        self._store, self.plan = mdp.definition.store, read_policy(mdp, policy)
        self._stages = [ActionMap(mdp, "policy", rule) for rule in self.plan.rules]

    def stage(self, step: int) -> int:
        return min(step, len(self.plan.rules) - 1)

    def chances(self, state: Hashable, step: int = 0) -> dict[Hashable, sympy.Expr]:
        if self._store.is_terminal[self._store.position(state)]:
            return {}
        entry = self._stages[self.stage(step)][state]
        return entry if isinstance(entry, dict) else {entry: sympy.S.One}


class StepRewards:
    """A step's reward in a trial is all that the step earns, so that a trial's return is a sample of the value."""

    def __init__(self, mdp: MDP) -> None:
        check_model(mdp)
        self.mdp, self.terminal = mdp, set(mdp.terminal)
        self._state_rewards, self._final_rewards = mdp.state_rewards or {}, mdp.final_rewards or {}

    def outcomes(self, state: Hashable, action: Hashable, step: int = 0) -> list[tuple[sympy.Expr, Hashable, Value]]:
        """``(probability, next_state, reward)``. The last step also earns what its next state is worth."""
        found = []
        for probability, target, reward in self.mdp.earnings(state, action):
            ending = self._state_rewards if target in self.terminal else self._final_rewards if self.last(step) else {}
            earned = reward + self.mdp.discount * ending.get(target, 0)
            found.append((probability, target, earned if self.mdp.exact or earned.free_symbols else float(earned)))
        return found

    def is_final(self, target: Hashable, step: int) -> bool:
        """Whether the step's reward includes the worth of its next state."""
        return target in self.terminal or (self.last(step) and any(self._final_rewards.values()))

    def last(self, step: int) -> bool:
        return step + 1 == self.mdp.horizon


class Sampler[Item]:
    """A categorical distribution, sampled by inverting its cumulative sums."""

    def __init__(self, chances: Sequence[sympy.Expr], items: Sequence[Item], place: str) -> None:
        if free := {s.name for chance in chances for s in chance.free_symbols}:
            raise ExactMDPError(
                f"{place}: cannot draw at random while {listing(sorted(free))} is free; give it a value"
            )
        self._edges, self._items = list(itertools.accumulate(map(float, chances)))[:-1], items

    def draw(self, uniform: float) -> Item:
        return self._items[bisect.bisect(self._edges, uniform)]


class Environment(StepRewards):
    """Seeded episodes. Only the states that are visited are ever read from the model."""

    def __init__(
        self, mdp: MDP, seed: object, steps: int | None, *, reward_as: Callable[[Value], Value] = lambda r: r
    ) -> None:
        super().__init__(mdp)
        start = starts_of(mdp)
        limits = [n for n in (mdp.horizon, None if steps is None else whole(steps, "steps")) if n is not None]
        if not limits and not self.terminal:
            raise ExactMDPError("the model has no terminal state, so a trial never ends; give its length with steps=")
        self._steps, self._reward_as = min(limits, default=None), reward_as
        self._start = Sampler(list(start.values()), list(start), "initial")
        self._samplers: dict[tuple[Hashable, Hashable, bool], Sampler[tuple[Value, Hashable]]] = {}
        rng = generator(seed)
        self.uniform = itertools.chain.from_iterable(iter(lambda: rng.random(1024).tolist(), None)).__next__

    def episode(self, act: Callable[[Hashable, int], Hashable]) -> Iterator[tuple[Hashable, Hashable, Value, Hashable]]:
        """The steps, each taken only when it is asked for, so that ``act`` can learn in between."""
        state, last = self._start.draw(self.uniform()), (self.mdp.horizon or 0) - 1
        for step in range(MOST_STEPS if self._steps is None else self._steps):
            if state in self.terminal:
                return
            action = act(state, step)
            sampler = self._samplers.get((state, action, step == last)) or self._sampler(state, action, step)
            reward, target = sampler.draw(self.uniform())
            yield state, action, reward, target
            state = target
        if self._steps is None and state not in self.terminal:
            raise ExactMDPError(
                f"a trial had not ended after {MOST_STEPS:,} steps, in state {quote(state)}; "
                "choose a policy that ends, or give the longest trial with steps="
            )

    def _sampler(self, state: Hashable, action: Hashable, step: int) -> Sampler[tuple[Value, Hashable]]:
        outcomes = self.outcomes(state, action, step)
        items = [(self._reward_as(reward), target) for _, target, reward in outcomes]
        sampler = Sampler([p for p, _, _ in outcomes], items, f"state {quote(state)}, action {quote(action)}")
        self._samplers[state, action, self.last(step)] = sampler
        return sampler
